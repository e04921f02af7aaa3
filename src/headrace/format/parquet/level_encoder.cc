#include "headrace/format/parquet/level_encoder.h"

#include <bit>
#include <utility>

#include "headrace/base/byte_writing.h"

namespace headrace::parquet {
namespace {

// Shorter runs would save a few bytes, and cost the reader a branch each.
constexpr int64_t kShortestRepeatedRun = 128;

}  // namespace

LevelEncoder::LevelEncoder(int greatest) : width_(static_cast<int>(std::bit_width(static_cast<unsigned>(greatest)))) {}

void LevelEncoder::append(int level, int64_t count) {
  if (count == 0) return;
  if (level != level_) end_run();
  level_ = level;
  repeats_ += count;
}

std::string LevelEncoder::finish() {
  if (width_ == 0) return {};
  if (groups_.empty() && in_group_ == 0) {
    write_repeated();
  } else {
    end_run();
    pack(0, -in_group_ & 7);
    write_packed();
  }
  std::string encoded;
  append_raw(encoded, static_cast<uint32_t>(runs_.size()));
  return encoded + runs_;
}

void LevelEncoder::end_run() {
  // Only the last packed run may be padded, so others take their last levels from the repeats.
  const int64_t packed = repeats_ < kShortestRepeatedRun ? repeats_ : -in_group_ & 7;
  pack(level_, packed);
  repeats_ -= packed;
  if (repeats_ == 0) return;
  write_packed();
  write_repeated();
}

void LevelEncoder::write_repeated() {
  append_varint(runs_, 2 * std::exchange(repeats_, 0));
  runs_ += static_cast<char>(level_);
}

void LevelEncoder::pack(int level, int64_t count) {
  for (; count > 0; --count) {
    group_ |= static_cast<uint64_t>(level) << (in_group_ * width_);
    if (++in_group_ < 8) continue;
    groups_.append(reinterpret_cast<const char*>(&group_), width_);
    group_ = 0;
    in_group_ = 0;
  }
}

void LevelEncoder::write_packed() {
  if (groups_.empty()) return;
  append_varint(runs_, 2 * (groups_.size() / width_) + 1);
  runs_ += groups_;
  groups_.clear();
}

}  // namespace headrace::parquet
