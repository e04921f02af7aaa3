// Each value or null has a definition level, which counts the optional nodes and the lists above it that are there,
// and a repetition level, which is the depth of the deepest list that it continues.
#include "headrace/format/parquet/shredding.h"

#include <vector>

#include "headrace/base/error.h"
#include "headrace/format/parquet/level_encoder.h"

namespace headrace::parquet {
namespace {

int list_depth(const Field& field) { return field.children.empty() ? 0 : 1 + list_depth(field.children[0]); }

int greatest_definition(const Field& field) {
  return static_cast<int>(field.nullable) + (field.children.empty() ? 0 : 1 + greatest_definition(field.children[0]));
}

const Array& leaf_of(const Array& array) {
  const Array* leaf = &array;
  while (!leaf->children.empty()) leaf = &leaf->children.front();
  return *leaf;
}

class Shredder {
 public:
  explicit Shredder(const Field& field) : repetitions_(list_depth(field)), definitions_(greatest_definition(field)) {}

  // Adds neighbouring slots of an array at `depth` lists down, whose parents give the `definition` level.
  void add(const Field& field, const Array& array, int64_t start, int64_t count, int depth, int definition) {
    for_each_validity_run(array, start, count, [&](int64_t first, int64_t run, bool is_valid) {
      const int present = definition + static_cast<int>(field.nullable);
      if (!is_valid) {
        if (!field.nullable) fail(ErrorKind::Usage, "it holds a null that its type does not allow");
        add_levels(run, depth, definition);
      } else if (field.children.empty()) {
        add_levels(run, depth, present);
        add_values(array.offset + first, run);
      } else {
        const int64_t size = array.shape.width;
        for (int64_t list = array.offset + first; list < array.offset + first + run; ++list) {
          next_repetition_ = std::min(next_repetition_, depth);
          add(field.children[0], array.children[0], list * size, size, depth + 1, present + 1);
        }
      }
    });
  }

  ShreddedColumn finish(const Array& leaf, BufferPool& pool) {
    return {.levels = repetitions_.finish() + definitions_.finish(),
            .level_count = level_count_,
            .values = leaf.shape.layout == Layout::Bool ? gather_bits(leaf, pool) : gather_values(leaf, pool),
            .value_count = value_count_};
  }

 private:
  struct Run {
    int64_t start;
    int64_t count;
  };

  void add_levels(int64_t count, int depth, int definition) {
    repetitions_.append(std::min(next_repetition_, depth), 1);
    repetitions_.append(depth, count - 1);
    definitions_.append(definition, count);
    next_repetition_ = depth;
    level_count_ += count;
  }

  void add_values(int64_t start, int64_t count) {
    if (runs_.empty() || runs_.back().start + runs_.back().count != start) runs_.push_back({start, 0});
    runs_.back().count += count;
    value_count_ += count;
  }

  Buffer gather_values(const Array& leaf, BufferPool& pool) const {
    const int64_t width = leaf.shape.width;
    if (runs_.size() == 1) return leaf.values.slice(runs_[0].start * width, value_count_ * width);
    GrowingBuffer values(pool);
    values.plan(value_count_ * width);
    for (const Run run : runs_) values.append(leaf.values.data() + run.start * width, run.count * width);
    return values.finish();
  }

  Buffer gather_bits(const Array& leaf, BufferPool& pool) const {
    BitmapBuilder bits(pool);
    for (const Run run : runs_) bits.append(leaf.values.data(), run.start, run.count);
    bits.append_run(false, -value_count_ & 7);
    return bits.finish();
  }

  LevelEncoder repetitions_;
  LevelEncoder definitions_;
  int next_repetition_ = 0;
  int64_t level_count_ = 0;
  /// Where the values lie in the leaf's buffer.
  std::vector<Run> runs_;
  int64_t value_count_ = 0;
};

}  // namespace

ShreddedColumn shred(const Field& field, const Array& array, BufferPool& pool) {
  Shredder shredder(field);
  shredder.add(field, array, 0, array.length, 0, 0);
  return shredder.finish(leaf_of(array), pool);
}

}  // namespace headrace::parquet
