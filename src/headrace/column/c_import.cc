#include <memory>

#include "headrace/base/error.h"
#include "headrace/column/c_interface.h"

namespace headrace {
namespace {

template <class Imported>
std::shared_ptr<Imported> take_over(Imported* imported) {
  if (imported->release == nullptr) fail(ErrorKind::Usage, "the Arrow data has already been consumed");
  std::shared_ptr<Imported> owned(new Imported(*imported), [](Imported* moved) {
    const std::unique_ptr<Imported> storage(moved);
    moved->release(moved);
  });
  imported->release = nullptr;
  return owned;
}

Metadata decode_metadata(const char* encoded) {
  if (encoded == nullptr) return {};
  const auto next_size = [&encoded] {
    const auto size = load<int32_t>(reinterpret_cast<const uint8_t*>(encoded));
    encoded += sizeof size;
    return size;
  };
  const auto next_text = [&] {
    const int32_t size = next_size();
    return std::string(std::exchange(encoded, encoded + size), size);
  };
  Metadata metadata(next_size());
  for (auto& [key, value] : metadata) {
    key = next_text();
    value = next_text();
  }
  return metadata;
}

Array wrap(const Field& field, const ArrowArray& from, const std::shared_ptr<ArrowArray>& owner) {
  Array array;
  array.shape = field.shape;
  array.length = from.length;
  array.offset = from.offset;
  const int64_t rows = from.offset + from.length;
  const int64_t width = field.shape.width;
  const auto buffer = [&](int64_t index, int64_t size) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): imported arrays are only read.
    auto* data = static_cast<uint8_t*>(const_cast<void*>(from.buffers[index]));
    return data == nullptr ? Buffer() : Buffer({owner, data}, size);
  };
  if (field.shape.has_validity() && from.null_count != 0) array.validity = buffer(0, ceil_div(rows, 8));
  switch (field.shape.layout) {
    case Layout::Bool: array.values = buffer(1, ceil_div(rows, 8)); break;
    case Layout::Fixed:
    case Layout::Dictionary: array.values = buffer(1, rows * width); break;
    case Layout::Binary:
      array.offsets = buffer(1, (rows + 1) * width);
      array.values = buffer(2, from.length == 0 ? 0 : array.offset_at(from.length));
      break;
    case Layout::List: array.offsets = buffer(1, (rows + 1) * width); break;
    case Layout::ListView:
      array.offsets = buffer(1, rows * width);
      array.values = buffer(2, rows * width);
      break;
    case Layout::BinaryView:
      array.values = buffer(1, rows * width);
      // The last buffer holds the sizes of those before it.
      for (int64_t i = 2; i < from.n_buffers - 1; ++i) {
        array.view_data.push_back(buffer(i, static_cast<const int64_t*>(from.buffers[from.n_buffers - 1])[i - 2]));
      }
      break;
    case Layout::DenseUnion: array.offsets = buffer(1, rows * 4); [[fallthrough]];
    case Layout::SparseUnion: array.values = buffer(0, rows); break;
    default: break;
  }
  array.children.reserve(field.children.size());
  for (size_t i = 0; i < field.children.size(); ++i) {
    array.children.push_back(
        wrap(field.children[i], from.dictionary != nullptr ? *from.dictionary : *from.children[i], owner));
  }
  return array;
}

}  // namespace

Field import_field(const ArrowSchema& schema) {
  const ArrowSchema& type = schema.dictionary != nullptr ? *schema.dictionary : schema;
  std::vector<Field> children;
  children.reserve(type.n_children);
  for (int64_t i = 0; i < type.n_children; ++i) children.push_back(import_field(*type.children[i]));
  Field field(schema.name != nullptr ? schema.name : "", type.format, std::move(children));
  if (schema.dictionary != nullptr) field.encode_as_dictionary(schema.format);
  field.nullable = (schema.flags & kArrowNullable) != 0;
  field.keys_sorted = (schema.flags & kArrowKeysSorted) != 0;
  field.metadata = decode_metadata(schema.metadata);
  return field;
}

Array import_array(const Field& field, ArrowArray* array) {
  const std::shared_ptr<ArrowArray> owner = take_over(array);
  return wrap(field, *owner, owner);
}

ImportedStream::ImportedStream(ArrowArrayStream* stream) : stream_(take_over(stream)) {
  ArrowSchema schema{};
  check(stream_->get_schema(stream_.get(), &schema));
  field_ = import_field(*take_over(&schema));
}

std::optional<Array> ImportedStream::next() {
  ArrowArray array{};
  check(stream_->get_next(stream_.get(), &array));
  if (array.release == nullptr) return std::nullopt;
  return import_array(field_, &array);
}

void ImportedStream::check(int status) {
  if (status == 0) return;
  const char* message = stream_->get_last_error(stream_.get());
  if (message == nullptr) fail_system("read an Arrow stream", status);
  fail(ErrorKind::Io, message);
}

}  // namespace headrace
