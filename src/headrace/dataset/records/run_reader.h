#pragma once

#include <cstdint>
#include <optional>

#include "headrace/dataset/records/file_stream.h"
#include "headrace/dataset/records/record_file.h"

namespace headrace {

/// Frames a file from its start, a portion at a time. The file outlives it. For one thread at a time.
class RunReader {
 public:
  RunReader(const RecordFile& file, Fetching fetching);

  /// The next portion's records, perhaps none. Nothing at the end.
  std::optional<RecordRun> next();

  int64_t portions() const { return portions_; }
  int64_t records() const { return records_; }
  int64_t stored_position() const { return stream_.stored_position(); }
  /// Of what has been read.
  double compression_ratio() const {
    return static_cast<double>(window_end()) / static_cast<double>(stored_position());
  }

 private:
  int64_t window_end() const { return window_offset_ + window_.size(); }
  /// Makes the window hold the bytes from the position up to `end`, or to the file's.
  void read_up_to(int64_t end);
  /// The same bytes, in the pool.
  Buffer copy_up_to(int64_t end);
  /// Frames the bytes up to `end`, and returns how far it came.
  int64_t frame(RecordRun& run, int64_t portion_end, int64_t end);

  const RecordFile& file_;
  FileStream stream_;
  int64_t margin_;
  bool has_read_all_ = false;
  /// Runs share it, so it is never written again.
  Buffer window_;
  int64_t window_offset_ = 0;
  bool is_window_mapped_ = false;
  /// Where framing goes on.
  int64_t position_ = 0;
  int64_t portions_ = 0;
  int64_t records_ = 0;
  int64_t lines_ = 0;
};

}  // namespace headrace
