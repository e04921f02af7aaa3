#pragma once

#include <cstdint>
#include <string>

namespace headrace::parquet {

/// Encodes a page's repetition or definition levels as the runs that HybridDecoder describes.
/// Levels that are all the same make one repeated run, which a reader checks in constant time.
class LevelEncoder {
 public:
  explicit LevelEncoder(int greatest);

  void append(int level, int64_t count);
  /// The runs after their 32-bit size, or nothing if the greatest level is 0.
  std::string finish();

 private:
  void end_run();
  void write_repeated();
  void pack(int level, int64_t count);
  void write_packed();

  int width_;
  std::string runs_;
  /// The last levels, which may yet repeat further.
  int level_ = 0;
  int64_t repeats_ = 0;
  /// The levels before those, which will make a packed run: whole groups, and the bits of the next.
  std::string groups_;
  uint64_t group_ = 0;
  int in_group_ = 0;
};

}  // namespace headrace::parquet
