#include "headrace/format/mds/values.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "headrace/base/byte_cursor.h"
#include "headrace/column/gather.h"

namespace headrace::mds {
namespace {

constexpr std::array<uint32_t, 1> kOneList = {0};
constexpr size_t kLongestQuote = 50;

struct StoredArray {
  const NumberType* type = nullptr;
  int rank = 0;
  std::array<int64_t, 64> shape;  // Left unset past the rank.
  Bytes numbers;

  StoredArray(const Column& column, Bytes value) : type(column.number) {
    ByteCursor cursor(value);
    if (column.has_prefix) {
      const auto found = std::ranges::find(number_types(), cursor.read<uint8_t>(), &NumberType::code);
      if (found == number_types().end()) corrupt("the array's type is unknown");
      type = &*found;
    }
    const auto head = cursor.read<uint8_t>();
    rank = head / 4;
    const int length_bytes = 1 << (head % 4);
    int64_t bytes = type->width();
    bool overflows = false;
    for (int64_t& length : std::span(shape).first(rank)) {
      length = 0;
      std::memcpy(&length, cursor.take(length_bytes).data(), length_bytes);
      overflows |= length < 0 || __builtin_mul_overflow(bytes, length, &bytes);
    }
    if (overflows || bytes != cursor.remaining()) {
      corrupt("the array's shape does not fit its ", cursor.remaining(), " bytes");
    }
    numbers = cursor.rest();
  }
};

void append_list(Bytes numbers, ArrayBuilder& into) {
  into.extend_lists(kOneList);
  ArrayBuilder& items = into.child(0);
  copy_bytes(items.extend_fixed(std::ssize(numbers) / items.field().shape.width), numbers.data(), std::ssize(numbers));
}

void append_array(const Column& column, Bytes value, ArrayBuilder& into) {
  const StoredArray array(column, value);
  if (array.type != column.number || (column.coding == Coding::Vector && array.rank != 1)) {
    throw Error(ErrorKind::Unsupported,
                concat("it is a ", array.rank, "-dimensional array of ", array.type->name,
                       ", but other samples made the column ", describe_type(column.field)),
                "to get the arrays as they are stored, change the column's encoding to \"bytes\" in index.json");
  }
  if (column.coding == Coding::Vector) {
    append_list(array.numbers, into);
    return;
  }
  into.extend_struct(1);
  append_list(array.numbers, into.child(0));
  append_list({reinterpret_cast<const uint8_t*>(array.shape.data()), array.rank * sizeof(int64_t)}, into.child(1));
}

void append_items(const Column& column, Bytes value, ArrayBuilder& into) {
  ByteCursor cursor(value);
  if (column.has_prefix) cursor.take(4);
  const uint64_t count = cursor.read<uint32_t>();
  ByteCursor sizes(cursor.take(4 * count));
  into.extend_lists(kOneList);
  while (sizes.remaining() > 0) {
    const auto size = sizes.read<uint32_t>();
    const Bytes item = cursor.take(size);
    copy_bytes(into.child(0).extend_binary({&size, 1}), item.data(), size);
  }
  if (cursor.remaining() > 0) corrupt(cursor.remaining(), " bytes follow the list's last item");
}

template <class Number>
void append_parsed(Bytes value, ArrayBuilder& into) {
  const std::string_view text = as_text(value);
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc::result_out_of_range && end == text.end()) {
    throw Error(ErrorKind::Unsupported, concat(text.substr(0, kLongestQuote), " does not fit in 64 bits"),
                "to get the numbers as text, change the column's encoding to \"str\" in index.json");
  }
  if (error != std::errc() || end != text.end()) corrupt("its text is not a number");
  store(into.extend_fixed(1), number);
}

uint8_t* extend_numbers(ArrayBuilder& into, int64_t rows) {
  const Shape shape = into.field().shape;
  if (shape.layout == Layout::Fixed) return into.extend_fixed(rows);
  into.extend_struct(rows);
  return extend_numbers(into.child(0), rows * shape.width);
}

void copy_values(const Values& values, uint8_t* out) {
  constexpr int64_t kUsualBytes = 32;
  copy_pieces(values.bytes, values.count(), kUsualBytes, out,
              [starts = values.starts, sizes = values.sizes](size_t i) { return ByteRange{starts[i], sizes[i]}; });
}

template <class Append>
void for_each_value(const Values& values, const Append& append) {
  for (size_t i = 0; i < values.count(); ++i) at_place([&] { append(values[i]); }, "sample ", values.first_sample + i);
}

}  // namespace

void decode_values(const Column& column, const Values& values, ArrayBuilder& into) {
  switch (column.coding) {
    case Coding::Numbers: copy_values(values, extend_numbers(into, std::ssize(values.starts))); break;
    case Coding::Verbatim: copy_values(values, into.extend_binary(values.sizes)); break;
    case Coding::IntegerText: for_each_value(values, [&](Bytes value) { append_parsed<int64_t>(value, into); }); break;
    case Coding::FloatText: for_each_value(values, [&](Bytes value) { append_parsed<double>(value, into); }); break;
    case Coding::Vector:
    case Coding::Tensor: for_each_value(values, [&](Bytes value) { append_array(column, value, into); }); break;
    case Coding::Items: for_each_value(values, [&](Bytes value) { append_items(column, value, into); }); break;
  }
}

Column settle_array(const Column& column, const Array& stored) {
  const NumberType* type = nullptr;
  Coding coding = Coding::Vector;
  for (int64_t row = 0; row < stored.length; ++row) {
    const StoredArray array = at_place([&] { return StoredArray(column, stored.bytes_at(row)); }, "sample ", row);
    if (type != nullptr && array.type != type) return column;
    type = array.type;
    if (array.rank != 1) coding = Coding::Tensor;
  }
  return type == nullptr ? column : column.as_array(*type, coding);
}

}  // namespace headrace::mds
