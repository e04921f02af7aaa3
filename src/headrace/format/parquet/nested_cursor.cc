#include "headrace/format/parquet/nested_cursor.h"

#include <algorithm>

#include "headrace/format/parquet/nested_leaf.h"

namespace headrace::parquet {
namespace {

bool has_fixed_list(const Field& field) {
  return field.shape.layout == Layout::FixedList || std::ranges::any_of(field.children, has_fixed_list);
}

Field with_ragged_lists(Field field) {
  for (Field& child : field.children) child = with_ragged_lists(std::move(child));
  if (field.shape.layout == Layout::FixedList) {
    field.set_format("+L");
    // Even a required list has no elements under a null struct, and that must not be taken for a wrong size.
    field.nullable = true;
  }
  return field;
}

// Damaged levels can make the leaves of a struct tell different stories.
void check_leaves_agree(ArrayBuilder& builder) {
  for (size_t i = 0; i < builder.field().children.size(); ++i) {
    if (builder.field().shape.layout == Layout::Struct && builder.child(i).length() != builder.length()) {
      corrupt("the fields of its struct have different lengths");
    }
    check_leaves_agree(builder.child(i));
  }
}

class NestedCursor final : public Cursor {
 public:
  explicit NestedCursor(std::span<const ChunkInput> leaves) {
    leaves_.reserve(leaves.size());
    for (const ChunkInput& leaf : leaves) leaves_.emplace_back(leaf);
  }

  void skip(int64_t rows) override {
    for (NestedLeaf& leaf : leaves_) leaf.skip(rows);
  }

  void read(int64_t rows, ArrayBuilder& into) override {
    if (has_fixed_list(into.field())) {
      read_through_ragged_lists(rows, into);
    } else {
      read_leaves(rows, into);
    }
  }

 private:
  // Parquet stores a fixed-size list as any other, so a null one has no elements, and no size is guaranteed.
  // A slab at a time, so that the extra copy stays in cache.
  void read_through_ragged_lists(int64_t rows, ArrayBuilder& into) {
    if (!ragged_) ragged_ = with_ragged_lists(into.field());
    ArrayBuilder lists(*ragged_, into.pool());
    while (rows > 0) {
      constexpr int64_t kSlabBytes = 128 * kKiB;
      const int64_t count = std::clamp<int64_t>(kSlabBytes / row_bytes_, 1, rows);
      lists.expect(count, count * std::min(row_bytes_, kSlabBytes));
      read_leaves(count, lists);
      const Array slab = lists.finish();
      into.append(slab, 0, count);
      row_bytes_ = slab.byte_size(0, count) / count + 1;
      rows -= count;
    }
  }

  void read_leaves(int64_t rows, ArrayBuilder& into) {
    for (NestedLeaf& leaf : leaves_) leaf.read(rows, into);
    check_leaves_agree(into);
  }

  std::vector<NestedLeaf> leaves_;
  std::optional<Field> ragged_;
  int64_t row_bytes_ = 4 * kKiB;
};

}  // namespace

std::unique_ptr<Cursor> open_nested_column(std::span<const ChunkInput> leaves) {
  return std::make_unique<NestedCursor>(leaves);
}

}  // namespace headrace::parquet
