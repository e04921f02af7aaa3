#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "headrace/base/byte_writing.h"
#include "headrace/base/error.h"
#include "headrace/column/c_interface.h"
#include "headrace/column/offset_widths.h"

namespace headrace {
namespace {

// The children of an exported struct. The consumer may move some out, which clears their release callbacks.
template <class Exported>
class Children {
 public:
  explicit Children(size_t count) : children_(count) {
    pointers_.reserve(count);
    for (Exported& child : children_) pointers_.push_back(&child);
  }
  ~Children() {
    for (Exported& child : children_) {
      if (child.release != nullptr) child.release(&child);
    }
  }
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;

  Exported** pointers() { return pointers_.data(); }

 private:
  std::vector<Exported> children_;
  std::vector<Exported*> pointers_;
};

struct SchemaOwner {
  std::string format;
  std::string name;
  std::string metadata;
  Children<ArrowSchema> children;
};

struct ArrayOwner {
  std::array<Buffer, 3> buffers;
  std::array<const void*, 3> pointers;
  Children<ArrowArray> children;
};

template <class Owner, class Exported>
void release(Exported* exported) {
  const std::unique_ptr<Owner> owner(static_cast<Owner*>(exported->private_data));
  exported->release = nullptr;
}

// A count, then each key and value after its size. All three are 32-bit integers.
std::string encode_metadata(const Metadata& metadata) {
  std::string encoded;
  const auto append_size = [&](size_t size) { append_raw(encoded, static_cast<int32_t>(size)); };
  append_size(metadata.size());
  for (const auto& [key, value] : metadata) {
    append_size(key.size());
    encoded += key;
    append_size(value.size());
    encoded += value;
  }
  return encoded;
}

void export_type(const Field& field, const std::vector<Field>& children, ArrowSchema* out) {
  auto* owner = new SchemaOwner{field.format, field.name, field.metadata.empty() ? "" : encode_metadata(field.metadata),
                                Children<ArrowSchema>(children.size())};
  *out = {.format = owner->format.c_str(),
          .name = owner->name.c_str(),
          .metadata = owner->metadata.empty() ? nullptr : owner->metadata.data(),
          .flags = (field.nullable ? kArrowNullable : 0) | (field.keys_sorted ? kArrowKeysSorted : 0),
          .n_children = std::ssize(children),
          .children = owner->children.pointers(),
          .dictionary = nullptr,
          .release = release<SchemaOwner>,
          .private_data = owner};
  for (size_t i = 0; i < children.size(); ++i) export_field(children[i], out->children[i]);
}

// Leaves the children for the caller to fill.
void export_rows(const Array& array, int64_t start, int64_t count, size_t children, ArrowArray* out) {
  auto* owner = new ArrayOwner{{}, {}, Children<ArrowArray>(children)};
  const int64_t nulls = array.count_nulls(start, count);
  const Layout layout = array.shape.layout;
  int64_t buffers = 0;
  const auto add = [&](const Buffer& buffer) {
    owner->buffers[buffers] = buffer;
    owner->pointers[buffers++] = buffer.data();
  };
  if (array.shape.has_validity()) add(nulls > 0 ? array.validity : Buffer());
  if (layout == Layout::Binary || layout == Layout::List) add(array.offsets);
  if (layout == Layout::Bool || layout == Layout::Fixed || layout == Layout::Binary || array.shape.is_union()) {
    add(array.values);
  }
  if (layout == Layout::DenseUnion) add(array.offsets);
  *out = {.length = count,
          .null_count = nulls,
          .offset = array.offset + start,
          .n_buffers = buffers,
          .n_children = static_cast<int64_t>(children),
          .buffers = owner->pointers.data(),
          .children = owner->children.pointers(),
          .dictionary = nullptr,
          .release = release<ArrayOwner>,
          .private_data = owner};
}

void export_slice(const Array& array, int64_t start, int64_t count, ArrowArray* out) {
  export_rows(array, start, count, array.children.size(), out);
  for (size_t i = 0; i < array.children.size(); ++i) export_array(array.children[i], out->children[i]);
}

}  // namespace

void export_field(const Field& field, ArrowSchema* out) { export_type(field, field.children, out); }

void export_schema(const Schema& schema, ArrowSchema* out) {
  Field root("", "+s");
  root.nullable = false;
  root.metadata = schema.metadata;
  export_type(root, schema.fields, out);
}

void export_array(const Array& array, ArrowArray* out) { export_slice(array, 0, array.length, out); }

void export_batch(const Batch& batch, ArrowArray* out) {
  const auto fits = [](const Array& array, const Field& field) {
    return !has_narrow_offsets(field) || has_widths_of(array, field);
  };
  if (!std::ranges::equal(*batch.arrays, batch.schema->fields, fits)) {
    throw Error(ErrorKind::Usage, "the batch has 64-bit offsets where its schema says 32",
                "export the schema and the rows of with_true_widths(batch)");
  }
  Array root;
  root.shape = {Layout::Struct, 0};
  export_rows(root, 0, batch.rows, batch.arrays->size(), out);
  for (size_t i = 0; i < batch.arrays->size(); ++i) {
    export_slice((*batch.arrays)[i], batch.first_row, batch.rows, out->children[i]);
  }
}

}  // namespace headrace
