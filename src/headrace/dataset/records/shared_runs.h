#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "headrace/dataset/dataset.h"
#include "headrace/dataset/records/file_stream.h"
#include "headrace/dataset/records/record_file.h"

namespace headrace {

/// A run of which several readers each take a part.
class SharedRun {
 public:
  SharedRun(RecordRun run, bool is_text);

  int64_t records() const { return std::ssize(run_.records); }
  /// It takes time for those records only.
  RecordRun part(int64_t first, int64_t end) const;

 private:
  RecordRun run_;
  /// Before each record of a text.
  std::vector<uint32_t> line_feeds_;
};

/// Decompresses and frames a file once for readers that go through it at about the same pace, as lanes do that each
/// take a part of every portion. One that falls too far behind starts the file again, with any others that follow.
/// The dataset, the session and the pool outlive it, and it outlives its readers. Thread-safe.
class SharedRuns {
  class Tape;

 public:
  SharedRuns(const Dataset& dataset, ReadSession& session, BufferPool& pool)
      : dataset_(dataset), session_(session), pool_(pool) {}

  /// As a RunReader. For one thread at a time.
  class Reader {
   public:
    struct Settings {
      size_t file = 0;
      int64_t first_portion = 0;
      /// How many portions are held for those behind the foremost reader.
      int64_t kept_portions = 0;
      Fetching fetching;
    };

    Reader(SharedRuns& runs, const Settings& settings)
        : runs_(runs), settings_(settings), portions_(settings.first_portion) {}
    ~Reader();
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;

    /// Null at the end.
    std::shared_ptr<const SharedRun> next();
    int64_t portions() const { return portions_; }
    /// The whole file's, once it has ended.
    int64_t records() const;

   private:
    SharedRuns& runs_;
    Settings settings_;
    std::shared_ptr<Tape> tape_;
    int tapes_ = 0;
    int64_t portions_;
  };

 private:
  std::shared_ptr<Tape> find_tape(const Reader::Settings& settings, int64_t portion);

  const Dataset& dataset_;
  ReadSession& session_;
  BufferPool& pool_;
  std::mutex mutex_;
  std::multimap<size_t, std::weak_ptr<Tape>> tapes_by_file_;
};

}  // namespace headrace
