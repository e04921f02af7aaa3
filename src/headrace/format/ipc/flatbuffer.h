#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "headrace/base/bytes.h"
#include "headrace/base/error.h"

namespace headrace::ipc {

/// A FlatBuffers table, with every access checked. It does not own the bytes.
///
/// A table starts with the signed distance back to its vtable. A vtable holds its own size, the table's size, and
/// each field's position in the table, or 0 if it is absent: all 16 bits. Strings, vectors and other tables are
/// reached through unsigned 32-bit distances forward, and the first two start with a 32-bit count.
class Table {
 public:
  static Table root(Bytes bytes) { return {bytes, Table(bytes, 0).follow(0)}; }

  template <class T>
  T scalar(int field, T absent = {}) const {
    const int64_t position = locate(field);
    return position == 0 ? absent : at<T>(position);
  }

  std::optional<Table> find_table(int field) const {
    const int64_t position = locate(field);
    if (position == 0) return std::nullopt;
    return Table(bytes_, follow(position));
  }

  Table table(int field) const {
    const std::optional<Table> found = find_table(field);
    if (!found) corrupt("the metadata lacks a required part");
    return *found;
  }

  /// The bytes of a vector of scalars or structs.
  Bytes vector(int field, int64_t element_size) const {
    const int64_t position = locate(field);
    if (position == 0) return {};
    const int64_t start = follow(position);
    return checked({start + 4, at<uint32_t>(start) * element_size});
  }

  std::string_view text(int field) const { return as_text(vector(field, 1)); }

  template <class Action>
  void for_each_table(int field, const Action& action) const {
    const Bytes distances = vector(field, 4);
    for (int64_t i = 0; i < std::ssize(distances); i += 4) {
      action(Table(bytes_, follow(distances.data() - bytes_.data() + i)));
    }
  }

  /// The field's position in the buffer, or 0 if it is absent.
  int64_t locate(int field) const {
    const int64_t vtable = position_ - at<int32_t>(position_);
    const int64_t slot = 4 + 2 * int64_t{field};
    const int64_t distance = slot < at<uint16_t>(vtable) ? at<uint16_t>(vtable + slot) : 0;
    return distance == 0 ? 0 : position_ + distance;
  }

  int64_t buffer_size() const { return std::ssize(bytes_); }

 private:
  Table(Bytes bytes, int64_t position) : bytes_(bytes), position_(position) {}

  Bytes checked(ByteRange range) const {
    if (!range.fits(buffer_size())) corrupt("the metadata is damaged: it points outside itself");
    return bytes_.subspan(range.offset, range.size);
  }

  template <class T>
  T at(int64_t position) const {
    return load<T>(checked({position, sizeof(T)}).data());
  }

  int64_t follow(int64_t position) const { return position + at<uint32_t>(position); }

  Bytes bytes_;
  int64_t position_;
};

}  // namespace headrace::ipc
