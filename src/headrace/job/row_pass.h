#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/codec/stream_decoder.h"
#include "headrace/dataset/scan_route.h"
#include "headrace/dataset/scoped_session.h"

namespace headrace {

/// Steps through the portions of some stretches, giving each as columns, as stored records, or both.
/// For one thread at a time.
class RowPass {
 public:
  RowPass(Dataset dataset, const std::vector<Stretch>& stretches);

  /// Moves to the next portion, and gives the number of its stretch. Nothing at the end.
  std::optional<size_t> next();
  const Batch& decode();
  /// Of a record format. They are decoded only if that is needed to leave out bad ones.
  std::span<const Bytes> records();
  /// Folds the portion's records into a checksum, by which a later pass knows that it reads the same.
  uint64_t digest_records(uint64_t digest);
  /// Of JSONL. Throws if a line has one of the keys, which are plain ASCII, at its top level.
  void refuse_keys(const std::vector<std::string>& keys, const std::string& reason, const std::string& hint);

  const SkippedRows& skipped() const { return skipped_; }
  const IoCounters& counters() const { return session_.counters(); }

 private:
  Dataset dataset_;
  ScopedSession session_;
  ScanRoute route_;
  SkippedRows skipped_;
  size_t next_stretch_ = 0;
  std::unique_ptr<Scanner> scanner_;
  std::unique_ptr<Portion> portion_;
  std::optional<Batch> batch_;
};

/// What a file of records must repeat of the one that they came from.
struct RecordFileStart {
  Wrapping wrapping = Wrapping::None;
  /// What precedes the first record.
  std::string header;
};

RecordFileStart read_record_file_start(const Dataset& dataset, size_t file);

}  // namespace headrace
