#include "headrace/format/mds/cursor.h"

#include <algorithm>
#include <array>

#include "headrace/base/error.h"
#include "headrace/format/mds/values.h"

namespace headrace::mds {
namespace {

/// Samples are located and then copied, in runs so short that the second pass finds their heads in cache.
constexpr int64_t kRunSamples = 128;
constexpr int64_t kSamplesSentAhead = 24;
constexpr int64_t kFewVariables = 16;

class SampleCursor final : public Cursor {
 public:
  SampleCursor(const Columns& columns, size_t column, const Samples& samples)
      : columns_(columns), column_(columns.all[column]), place_(columns.places[column]), samples_(samples) {}

  void skip(int64_t rows) override { position_ += rows; }

  void read(int64_t rows, ArrayBuilder& into) override {
    std::array<uint32_t, kRunSamples> starts;
    std::array<uint32_t, kRunSamples> sizes;
    for (const int64_t end = position_ + rows; position_ < end;) {
      const int64_t count = std::min(end - position_, kRunSamples);
      const std::span run_starts = std::span(starts).first(count);
      const std::span run_sizes = std::span(sizes).first(count);
      if (samples_.offsets.empty()) {
        locate_by_stride(run_starts, run_sizes);
      } else {
        locate(run_starts, run_sizes);
      }
      decode_values(column_, {samples_.bytes.bytes(), run_starts, run_sizes, samples_.first + position_}, into);
      position_ += count;
    }
  }

 private:
  void locate_by_stride(std::span<uint32_t> starts, std::span<uint32_t> sizes) const {
    std::ranges::fill(sizes, column_.size.value_or(0));
    for (int64_t i = 0; i < std::ssize(starts); ++i) {
      starts[i] = (position_ + i) * columns_.total.fixed_bytes + place_.fixed_bytes;
    }
  }

  void locate(std::span<uint32_t> starts, std::span<uint32_t> sizes) const {
    const uint8_t* bytes = samples_.bytes.data();
    const uint8_t* offsets = samples_.offsets.data() + 4 * position_;
    const int64_t limit = samples_.bytes.size();
    const int64_t origin = samples_.start;
    const int64_t least = columns_.least_sample_bytes();
    const int64_t variables = columns_.total.variable_values;
    const Columns::Place place = place_;
    const std::optional<int64_t> fixed_size = column_.size;
    const int64_t last = samples_.count - 1 - position_;
    for (int64_t i = 0; i < std::ssize(starts); ++i) {
      const int64_t later = load<uint32_t>(offsets + 4 * std::min(i + kSamplesSentAhead, last)) - origin;
      __builtin_prefetch(bytes + std::clamp<int64_t>(later, 0, limit));
      const int64_t start = load<uint32_t>(offsets + 4 * i) - origin;
      const int64_t end = load<uint32_t>(offsets + 4 * i + 4) - origin;
      if (start < 0 || end > limit || end - start < least) [[unlikely]] {
        corrupt("sample ", samples_.first + position_ + i, " cannot lie from byte ", origin + start, " to ",
                origin + end);
      }
      int64_t before = 0;
      int64_t own = 0;
      int64_t total = least;
      if (variables <= kFewVariables) {
        for (int64_t variable = 0; variable < variables; ++variable) {
          const int64_t size = load<uint32_t>(bytes + start + 4 * variable);
          before += variable < place.variable_values ? size : 0;
          own = variable == place.variable_values ? size : own;
          total += size;
        }
      } else {
        const uint32_t* sums = &samples_.size_sums[(position_ + i) * (variables + 1)];
        before = sums[place.variable_values];
        own = fixed_size ? 0 : sums[place.variable_values + 1] - before;
        total += sums[variables];
      }
      if (total != end - start) [[unlikely]] {
        corrupt("sample ", samples_.first + position_ + i, " at byte ", origin + start, " has ", end - start,
                " bytes, but its values need ", total);
      }
      starts[i] = start + 4 * variables + place.fixed_bytes + before;
      sizes[i] = fixed_size.value_or(own);
      __builtin_prefetch(bytes + starts[i]);
    }
  }

  const Columns& columns_;
  const Column& column_;
  Columns::Place place_;
  const Samples& samples_;
  int64_t position_ = 0;
};

}  // namespace

void Samples::add_up_sizes(const Columns& columns) {
  const int64_t variables = columns.total.variable_values;
  if (variables <= kFewVariables) return;
  size_sums.resize(count * (variables + 1));
  for (int64_t sample = 0; sample < count; ++sample) {
    const ByteRange sizes{load<uint32_t>(offsets.data() + 4 * sample) - start, 4 * variables};
    // A cursor refuses a sample that is out of place, or whose sizes are too large, when it gets there.
    if (!sizes.fits(bytes.size())) continue;
    int64_t sum = 0;
    for (int64_t variable = 0; variable < variables; ++variable) {
      sum += load<uint32_t>(bytes.data() + sizes.offset + 4 * variable);
      size_sums[sample * (variables + 1) + variable + 1] = std::min<int64_t>(sum, UINT32_MAX);
    }
  }
}

std::unique_ptr<Cursor> open_cursor(const Columns& columns, size_t column, const Samples& samples) {
  return std::make_unique<SampleCursor>(columns, column, samples);
}

}  // namespace headrace::mds
