#include "headrace/format/parquet/flat_cursor.h"

#include <array>

#include "headrace/format/viewing_cursor.h"

namespace headrace::parquet {
namespace {

class FlatCursor final : public ViewingCursor {
 public:
  explicit FlatCursor(const ChunkInput& input) : chunk_(input), is_optional_(input.leaf.levels.valid > 0) {}

  void read(int64_t rows, ArrayBuilder& into) override {
    advance(rows, [&](int64_t values, std::span<const uint8_t> is_valid) {
      chunk_.read_values(values, into);
      if (!is_valid.empty()) into.spread_last(values, is_valid);
    });
  }

  std::optional<Array> view(int64_t rows) override {
    if (chunk_.leaf().physical != Physical::ByteArray) return std::nullopt;
    ViewBuilder views(rows, chunk_.pool());
    advance(rows, [&](int64_t values, std::span<const uint8_t> is_valid) {
      chunk_.view_values(values, views);
      if (!is_valid.empty()) views.spread_last(values, is_valid);
    });
    return std::move(views).finish();
  }

  void skip(int64_t rows) override {
    const int64_t target = row_ + rows;
    if (rows >= left_in_page_) {
      row_ += std::exchange(left_in_page_, 0);
      row_ = chunk_.skip_pages(chunk_.jump(row_, target).value_or(row_), target);
    }
    advance(target - row_, [&](int64_t values, std::span<const uint8_t> /*is_valid*/) { chunk_.skip_values(values); });
  }

 private:
  // Calls `take(values, is_valid)` for each stretch of rows. The flags are empty for a stretch without nulls.
  template <class Take>
  void advance(int64_t rows, const Take& take) {
    while (rows > 0) {
      if (left_in_page_ == 0) left_in_page_ = chunk_.open_page();
      if (left_in_page_ == 0) corrupt("its pages hold fewer rows than its row group");
      const int64_t count = std::min(rows, left_in_page_);
      chunk_.in_page([&] {
        if (!is_optional_ || chunk_.definitions().skip_repeats_of(1, count)) {
          take(count, {});
        } else {
          advance_with_nulls(count, take);
        }
      });
      rows -= count;
      row_ += count;
      left_in_page_ -= count;
      if (left_in_page_ == 0) chunk_.close_page();
    }
  }

  template <class Take>
  void advance_with_nulls(int64_t rows, const Take& take) {
    std::array<uint8_t, kSlab> levels;
    for_each_slab(rows, [&](int64_t slab) {
      const auto is_valid = std::span(levels).first(slab);
      chunk_.definitions().read(slab, levels.data());
      uint8_t level_bits = 0;
      uint16_t values = 0;
      for (const uint8_t level : is_valid) {
        level_bits |= level;
        values += level;
      }
      if (level_bits > 1) corrupt("a definition level is out of range");
      take(values, is_valid);
    });
  }

  ChunkDecoder chunk_;
  bool is_optional_;
  int64_t row_ = 0;
  int64_t left_in_page_ = 0;
};

}  // namespace

std::unique_ptr<Cursor> open_flat_column(const ChunkInput& input) { return std::make_unique<FlatCursor>(input); }

}  // namespace headrace::parquet
