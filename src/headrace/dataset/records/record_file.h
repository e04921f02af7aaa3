#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "headrace/codec/stream_decoder.h"
#include "headrace/format/record_format.h"
#include "headrace/io/storage.h"

namespace headrace {

/// Portion i holds the records that start in the decompressed bytes from i times this. Saved states depend on it.
inline constexpr int64_t kPortionBytes = kMiB;

/// Of a file that starts with these bytes.
Wrapping wrapping_of(const RecordFormat& format, Bytes stored_head);

/// An open file of a record format, whose start has been read. The session and the pool outlive it. Thread-safe.
/// Its errors do not name it.
class RecordFile {
 public:
  RecordFile(std::string path, const std::shared_ptr<const Format>& format, std::shared_ptr<File> bytes,
             BufferPool& pool);

  const std::string& path() const { return path_; }
  const std::shared_ptr<File>& bytes() const { return bytes_; }
  BufferPool& pool() const { return pool_; }
  Wrapping wrapping() const { return wrapping_; }
  /// This file's own.
  const RecordFormat& format() const { return *format_; }
  /// Where the records start.
  int64_t start() const { return start_; }
  /// The bytes before them.
  std::string read_header() const;
  bool can_be_split() const { return wrapping_ == Wrapping::None && format_->has_lines(); }
  /// Whether it is local text, which may be framed and decoded where it is mapped, within an io::MappedReading.
  bool is_mappable_text() const;

  /// Of a file that is not compressed, for a message. Nothing if that would take long.
  std::optional<int64_t> count_lines_before(int64_t offset) const;

 private:
  std::string path_;
  std::shared_ptr<File> bytes_;
  BufferPool& pool_;
  std::shared_ptr<const RecordFormat> format_;
  Wrapping wrapping_ = Wrapping::None;
  int64_t start_ = 0;
  mutable std::mutex mutex_;
  /// As far as they have been counted.
  mutable std::vector<int64_t> lines_before_portion_{0};
};

/// Records that follow each other.
struct RecordRun {
  /// Holds the records. BufferPool::kSlack readable bytes follow it.
  Buffer bytes;
  /// Of those bytes in the decompressed file.
  int64_t offset = 0;
  std::vector<Bytes> records;
  /// These two are known where the file is read from its start.
  std::optional<int64_t> lines_before;
  std::optional<int64_t> records_before;
  /// In the bytes, if they have been counted.
  std::optional<int64_t> line_feeds;
  /// Whether the bytes are the page cache's, so that holding them costs no memory.
  bool is_mapped = false;

  int64_t offset_of(Bytes record) const { return offset + (record.data() - bytes.data()); }
  /// Keeps the records from `first` up to `end`.
  void keep(int64_t first, int64_t end);
};

/// Names the places of a run's records, without holding its bytes. The file outlives it.
class RecordPlaces {
 public:
  RecordPlaces(const RecordFile& file, const RecordRun& run);

  /// "line 12", or "record 11, at byte 3400".
  std::string of(size_t record) const;
  /// The error, with the file and the place.
  Error locate(BadRecord bad) const;

 private:
  /// From the run's start.
  struct Place {
    uint32_t offset;
    uint32_t line;
  };

  const RecordFile* file_;
  int64_t offset_;
  mutable std::optional<int64_t> lines_before_;
  std::optional<int64_t> records_before_;
  std::vector<Place> places_;
};

/// Names the place at which framing failed: after the run's records.
void add_place_after(const RecordFile& file, RecordRun run, Error& error);

/// Frames bytes that hold whole records.
void frame_whole(const RecordFile& file, RecordRun& run);

}  // namespace headrace
