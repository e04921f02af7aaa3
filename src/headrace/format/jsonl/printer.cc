#include "headrace/format/jsonl/printer.h"

#include <hwy/base.h>
#include <simdutf.h>

#include <algorithm>
#include <type_traits>

#include "headrace/base/error.h"
#include "headrace/column/integer_types.h"
#include "headrace/format/jsonl/lexer.h"
#include "headrace/format/literal/digits.h"

namespace headrace::jsonl {
namespace {

using literal::kMostScalarBytes;
using literal::print_signed;
using literal::print_word;
using literal::Type;

void append_byte(char byte, GrowingBuffer& out) { *out.extend<char>(1) = byte; }
void append_word(std::string_view word, GrowingBuffer& out) { out.append(as_bytes(word).data(), std::ssize(word)); }

/// `around` holds the text, and may all be read.
inline void append_string(const StringKernels& kernels, Bytes text, Bytes around, GrowingBuffer& out) {
  constexpr size_t kMostAtOnce = 4 * kKiB;
  append_byte('"', out);
  while (!text.empty()) {
    const size_t size = std::min(text.size(), kMostAtOnce);
    uint8_t* room = out.extend(static_cast<int64_t>(size) * kMostEscapedBytes);
    out.truncate(kernels.escape(text.data(), text.data() + size, around.data() + around.size(), room) - out.data());
    text = text.subspan(size);
  }
  append_byte('"', out);
}

void append_base64(Bytes bytes, GrowingBuffer& out) {
  append_byte('"', out);
  const auto size = static_cast<int64_t>(simdutf::base64_length_from_binary(bytes.size()));
  const std::string_view text = as_text(bytes);
  simdutf::binary_to_base64(text.data(), text.size(), out.extend<char>(size));
  append_byte('"', out);
}

int64_t load_signed(const uint8_t* stored, int32_t width) {
  return width == 4 ? load<int32_t>(stored) : load<int64_t>(stored);
}

template <class Number>
char* print_numbers(const uint8_t* stored, int64_t count, char* out) {
  for (int64_t i = 0; i < count; ++i) {
    const auto number = load<Number>(stored + i * sizeof(Number));
    if constexpr (std::is_same_v<Number, hwy::float16_t>) {
      out = literal::print_real(hwy::F32FromF16(number), out);
    } else if constexpr (std::is_floating_point_v<Number>) {
      out = literal::print_real(number, out);
    } else if constexpr (std::is_signed_v<Number>) {
      out = print_signed(number, out);
    } else {
      out = literal::print_unsigned(number, out);
    }
    *out++ = ',';
  }
  return out;
}

PrintNumbers number_printer(const Field& field) {
  switch (literal::type_of(field)) {
    case Type::Signed:
    case Type::Unsigned:
      return with_integer_type(field, []<class Number>(Number) -> PrintNumbers { return print_numbers<Number>; });
    case Type::Half: return print_numbers<hwy::float16_t>;
    case Type::Float: return print_numbers<float>;
    case Type::Double: return print_numbers<double>;
    default: return nullptr;
  }
}

}  // namespace

Printer::Printer(const Field& field, const Array& array, BufferPool& pool)
    : field_(&field),
      array_(&array),
      pool_(&pool),
      type_(literal::type_of(field)),
      print_numbers_(number_printer(field)) {
  if (type_ == Type::Time) calendar_ = literal::Calendar(field.format);
  if (type_ == Type::Decimal) scale_ = literal::decimal_digits(field).scale;
  for (size_t i = 0; i < field.children.size(); ++i) {
    Printer& child = children_.emplace_back(field.children[i], array.children[i], pool);
    GrowingBuffer lead(pool);
    append_byte(i == 0 ? '{' : ',', lead);
    const Bytes name = as_bytes(field.children[i].name);
    append_string(kernels_, name, name, lead);
    append_byte(':', lead);
    child.lead_ = lead.finish();
  }
}

void Printer::append(int64_t row, GrowingBuffer& out) const {
  const Array& array = *array_;
  const int64_t stored_row = array.offset + row;
  const int64_t width = array.shape.width;
  switch (array.is_valid(row) ? array.shape.layout : Layout::Null) {
    case Layout::Bool: append_word(get_bit(array.values.data(), stored_row) ? "true" : "false", out); break;
    case Layout::Fixed:
      print_numbers_ != nullptr ? append_numbers(row, 1, out) : append_fixed(stored_at(row), out);
      break;
    case Layout::Binary:
      if (type_ == Type::Text) append_string(kernels_, array.bytes_at(row), array.values.bytes(), out);
      if (type_ == Type::Json) append_json_text(array.bytes_at(row), out);
      if (type_ == Type::Binary) append_base64(array.bytes_at(row), out);
      break;
    case Layout::List: append_items(array.offset_at(row), array.offset_at(row + 1), out); break;
    case Layout::FixedList: append_items(stored_row * width, (stored_row + 1) * width, out); break;
    case Layout::Struct: append_members(stored_row, out); break;
    default: append_word("null", out);
  }
}

inline void Printer::append_numbers(int64_t first, int64_t count, GrowingBuffer& out) const {
  const char* end = print_numbers_(stored_at(first), count, out.extend<char>((count + 1) * kMostScalarBytes));
  out.truncate(end - 1 - reinterpret_cast<char*>(out.data()));
}

void Printer::append_fixed(const uint8_t* stored, GrowingBuffer& out) const {
  const int32_t width = array_->shape.width;
  if (type_ == Type::Binary) {
    append_base64({stored, stored + width}, out);
    return;
  }
  char* at = out.extend<char>(kMostScalarBytes);
  if (type_ == Type::Decimal) {
    at = literal::print_decimal(width == 16 ? load<__int128>(stored) : load_signed(stored, width), scale_, at);
  } else {
    at = calendar_.print(load_signed(stored, width), print_word("\"", at));
    if (at == nullptr) fail(ErrorKind::Usage, "'", field_->name, "' holds a date outside the years 0 to 9999");
    *at++ = '"';
  }
  out.truncate(at - reinterpret_cast<char*>(out.data()));
}

void Printer::append_json_text(Bytes text, GrowingBuffer& out) const {
  const std::span<uint8_t> copy(out.extend(std::ssize(text)), text.size());
  std::ranges::copy(text, copy.begin());
  // Anything but one whole value would break the line, or add keys to it.
  try {
    Lexer lexer(*pool_);
    lexer.start_value(copy);
    lexer.skip_value(0);
    lexer.expect_end();
  } catch (const Error& error) {
    fail(ErrorKind::Usage, "'", field_->name, "' has the type json, but one of its values is not: ", error.message());
  }
  std::ranges::replace_if(copy, [](uint8_t byte) { return byte == '\n' || byte == '\r'; }, ' ');
}

void Printer::append_items(int64_t first, int64_t end, GrowingBuffer& out) const {
  const Printer& items = children_[0];
  append_byte(type_ == Type::Map ? '{' : '[', out);
  constexpr int64_t kNumbersAtOnce = 256;
  const bool are_numbers = items.print_numbers_ != nullptr && items.array_->count_nulls(first, end - first) == 0;
  for (int64_t item = first; item < end; item += are_numbers ? kNumbersAtOnce : 1) {
    if (item > first) append_byte(',', out);
    if (are_numbers) {
      items.append_numbers(item, std::min(end - item, kNumbersAtOnce), out);
    } else if (type_ == Type::Map) {
      items.children_[0].append(items.array_->offset + item, out);
      append_byte(':', out);
      items.children_[1].append(items.array_->offset + item, out);
    } else {
      items.append(item, out);
    }
  }
  append_byte(type_ == Type::Map ? '}' : ']', out);
}

void Printer::append_members(int64_t stored_row, GrowingBuffer& out) const {
  if (children_.empty()) append_byte('{', out);
  for (const Printer& member : children_) {
    // A copy of fixed size needs no call, and both buffers have slack.
    constexpr int64_t kShort = 32;
    const Buffer& lead = member.lead_;
    uint8_t* to = out.extend(lead.size());
    lead.size() <= kShort ? std::memcpy(to, lead.data(), kShort) : std::memcpy(to, lead.data(), lead.size());
    if (member.print_numbers_ != nullptr && member.array_->is_valid(stored_row)) {
      member.append_numbers(stored_row, 1, out);
    } else {
      member.append(stored_row, out);
    }
  }
  append_byte('}', out);
}

}  // namespace headrace::jsonl
