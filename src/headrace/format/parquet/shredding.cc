// Each value or null has a definition level, which counts the optional nodes and the lists above it that are there,
// and a repetition level, which is the depth of the deepest list that it continues.
#include "headrace/format/parquet/shredding.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "headrace/base/error.h"
#include "headrace/column/gather.h"
#include "headrace/column/inner_range.h"
#include "headrace/format/parquet/hybrid_encoder.h"

namespace headrace::parquet {
namespace {

constexpr int64_t kLengthBytes = sizeof(uint32_t);

uint32_t count_steps(const LeafPath& path, bool LeafPath::Step::* property) {
  return std::ranges::count(path.steps, true, property);
}

/// Where a leaf's values lie, and their copy without gaps.
class LeafValues {
 public:
  explicit LeafValues(const Array& leaf) : leaf_(leaf) {}

  int64_t count() const { return count_; }

  void add(int64_t start, int64_t rows, int64_t nulls) {
    if (rows == nulls) return;
    if (runs_.empty() || runs_.back().end() != start) runs_.push_back({start, 0});
    runs_.back().size += rows;
    count_ += rows - nulls;
  }

  /// Empty unless they have a fixed width and no gaps.
  Buffer in_place() const {
    if (leaf_.shape.layout != Layout::Fixed || runs_.size() != 1 || runs_[0].size != count_) return {};
    return leaf_.values.slice((leaf_.offset + runs_[0].offset) * leaf_.shape.width, count_ * leaf_.shape.width);
  }

  void append_to(GrowingBuffer& out, BufferPool& pool) const {
    switch (leaf_.shape.layout) {
      case Layout::Bool: append_bits(out, pool); break;
      case Layout::Fixed: append_fixed(out); break;
      case Layout::Binary:
        with_offset_type(leaf_.shape.width, [&]<class Offset>(Offset) { append_byte_arrays<Offset>(out); });
        break;
      default: break;
    }
  }

  int64_t most_bytes() const {
    if (leaf_.shape.layout != Layout::Binary) return count_ * std::max(leaf_.shape.width, 1);
    int64_t total = count_ * kLengthBytes;
    for (const ByteRange run : runs_) total += inner_range(leaf_, run.offset, run.size).size;
    return total;
  }

 private:
  /// Calls `action(first, rows)` with a place in the leaf's buffers, and the rows from there that have values.
  template <class Action>
  void for_each_slab_of_rows(const Action& action) const {
    constexpr int64_t kRowsAtOnce = 1024;
    std::array<uint32_t, kRowsAtOnce + kFoundBitsSlack> rows;
    if (leaf_.validity.empty()) std::iota(rows.begin(), rows.end(), 0);
    for (const ByteRange run : runs_) {
      for (int64_t row = run.offset; row < run.end(); row += kRowsAtOnce) {
        int64_t count = std::min(kRowsAtOnce, run.end() - row);
        const int64_t first = leaf_.offset + row;
        if (!leaf_.validity.empty()) count = find_bits(leaf_.validity.data(), first, count, true, rows.data());
        action(first, std::span<const uint32_t>(rows.data(), count));
      }
    }
  }

  void append_bits(GrowingBuffer& out, BufferPool& pool) const {
    BitmapBuilder bits(pool);
    for_each_slab_of_rows([&](int64_t first, std::span<const uint32_t> rows) {
      if (leaf_.validity.empty()) {
        bits.append(leaf_.values.data(), first, std::ssize(rows));
      } else {
        bits.gather(leaf_.values.data(), first, rows);
      }
    });
    bits.append_run(false, -count_ & 7);
    out.append(bits.data(), bits.length() / 8);
  }

  void append_fixed(GrowingBuffer& out) const {
    const int64_t width = leaf_.shape.width;
    for_each_slab_of_rows([&](int64_t first, std::span<const uint32_t> rows) {
      gather_fixed(leaf_.values.data() + first * width, width, rows, out.extend(std::ssize(rows) * width));
    });
  }

  template <class Offset>
  void append_byte_arrays(GrowingBuffer& out) const {
    // A copy of fixed size needs no call, and `out` has slack.
    constexpr int64_t kShort = 32;
    const Bytes bytes = leaf_.values.bytes();
    uint8_t* to = out.extend(most_bytes());
    for_each_slab_of_rows([&](int64_t first, std::span<const uint32_t> rows) {
      const Offset* starts = leaf_.offsets.as<Offset>() + first;
      uint8_t* at = to;
      for (const uint32_t row : rows) {
        const int64_t start = starts[row];
        const int64_t size = starts[row + 1] - start;
        store(at, static_cast<uint32_t>(size));
        at += kLengthBytes;
        if (size <= kShort && start + kShort <= std::ssize(bytes)) {
          std::memcpy(at, bytes.data() + start, kShort);
        } else {
          copy_bytes(at, bytes.data() + start, size);
        }
        at += size;
      }
      to = at;
    });
    out.truncate(to - out.data());
  }

  const Array& leaf_;
  /// Rows, some of which may be null.
  std::vector<ByteRange> runs_;
  int64_t count_ = 0;
};

const Array& leaf_array(const LeafPath& path, const Array& column) {
  const Array* array = &column;
  for (size_t step = 0; step + 1 < path.steps.size(); ++step) array = &array->children[path.steps[step].child];
  return *array;
}

class Shredder {
 public:
  /// A type on the path, with the levels that its parents give.
  struct Node {
    const LeafPath::Step* step;
    const Array* array;
    uint32_t depth = 0;
    uint32_t definition = 0;

    uint32_t present() const { return definition + static_cast<uint32_t>(step->nullable); }
    Node child() const {
      const auto lists = static_cast<uint32_t>(step->is_list);
      return {step + 1, &array->children[step->child], depth + lists, present() + lists};
    }
  };

  Shredder(const LeafPath& path, const Array& column, BufferPool& pool)
      : pool_(pool),
        repetitions_(count_steps(path, &LeafPath::Step::is_list), pool),
        definitions_(count_steps(path, &LeafPath::Step::is_list) + count_steps(path, &LeafPath::Step::nullable), pool),
        values_(leaf_array(path, column)) {}

  /// Adds neighbouring rows of a node, which lie in one list or in none.
  void add(const Node& node, int64_t start, int64_t count) {
    const Array& array = *node.array;
    if (array.children.empty()) {
      add_values(node, start, count);
      return;
    }
    for_each_validity_run(array, start, count, [&](int64_t first, int64_t run, bool is_valid) {
      if (!is_valid) {
        check_nullable(node);
        add_levels(run, node.depth, node.definition);
      } else if (node.step->is_list) {
        add_lists(node, first, run);
      } else {
        add(node.child(), array.offset + first, run);
      }
    });
  }

  ShreddedRows finish() {
    ShreddedRows rows{.level_count = level_count_, .values = values_.in_place(), .value_count = values_.count()};
    const std::array all_runs{repetitions_.finish(), definitions_.finish()};
    GrowingBuffer page(pool_);
    page.plan(2 * kLengthBytes + all_runs[0].size() + all_runs[1].size() +
              (rows.values.empty() ? values_.most_bytes() : 0));
    for (const Buffer& runs : all_runs) {
      if (runs.empty()) continue;
      store(page.extend(kLengthBytes), static_cast<uint32_t>(runs.size()));
      page.append(runs.data(), runs.size());
    }
    const int64_t level_bytes = page.size();
    if (rows.values.empty()) values_.append_to(page, pool_);
    rows.levels = page.finish();
    if (rows.values.empty()) rows.values = rows.levels.slice(level_bytes, rows.levels.size() - level_bytes);
    rows.levels.shrink(level_bytes);
    return rows;
  }

 private:
  static void check_nullable(const Node& node) {
    if (!node.step->nullable) fail(ErrorKind::Usage, "it holds a null that its type does not allow");
  }

  void add_lists(const Node& node, int64_t start, int64_t count) {
    const Node items = node.child();
    const ByteRange all = inner_range(*node.array, start, count);
    const bool are_values = items.array->children.empty() && items.array->count_nulls(all.offset, all.size) == 0;
    if (are_values) values_.add(all.offset, all.size, 0);
    for (int64_t row = start; row < start + count; ++row) {
      const ByteRange list = inner_range(*node.array, row, 1);
      next_repetition_ = std::min(next_repetition_, node.depth);
      if (list.size == 0) {
        add_levels(1, node.depth, node.present());
      } else if (are_values) {
        add_levels(list.size, items.depth, items.present());
      } else {
        add(items, list.offset, list.size);
      }
    }
  }

  void add_values(const Node& node, int64_t start, int64_t count) {
    const Array& array = *node.array;
    const int64_t nulls = array.count_nulls(start, count);
    values_.add(start, count, nulls);
    if (nulls > 0) check_nullable(node);
    if (nulls == 0 || nulls == count) {
      add_levels(count, node.depth, nulls == 0 ? node.present() : node.definition);
      return;
    }
    add_repetitions(count, node.depth);
    definitions_.append_bits(node.definition, array.validity.data(), array.offset + start, count);
  }

  void add_levels(int64_t count, uint32_t depth, uint32_t definition) {
    add_repetitions(count, depth);
    definitions_.append(definition, count);
  }

  void add_repetitions(int64_t count, uint32_t depth) {
    repetitions_.append(std::min(next_repetition_, depth), 1);
    repetitions_.append(depth, count - 1);
    next_repetition_ = depth;
    level_count_ += count;
  }

  BufferPool& pool_;
  HybridEncoder repetitions_;
  HybridEncoder definitions_;
  uint32_t next_repetition_ = 0;
  int64_t level_count_ = 0;
  LeafValues values_;
};

}  // namespace

ShreddedRows shred(const LeafPath& path, const Array& array, BufferPool& pool) {
  Shredder shredder(path, array, pool);
  shredder.add({.step = path.steps.data(), .array = &array}, 0, array.length);
  return shredder.finish();
}

}  // namespace headrace::parquet
