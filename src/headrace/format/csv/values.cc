#include "headrace/format/csv/values.h"

#include <algorithm>
#include <optional>

#include "headrace/base/error.h"

namespace headrace::csv {
namespace {

using literal::Number;
using literal::Type;

std::string_view trimmed(Bytes bytes) {
  std::string_view text = as_text(bytes);
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

bool is_among(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

bool is_absent(std::string_view text) { return is_among(text, {"", "NA", "N/A", "#N/A", "null", "NULL", "\\N"}); }

std::optional<bool> read_bool(std::string_view text) {
  if (is_among(text, {"true", "True", "TRUE"})) return true;
  return is_among(text, {"false", "False", "FALSE"}) ? std::optional(false) : std::nullopt;
}

bool scan_whole(std::string_view text, Number& number) {
  const Bytes bytes = as_bytes(text);
  return literal::scan_number(bytes.data(), bytes.data() + bytes.size(), number) && number.text.size() == text.size();
}

bool read_number(std::string_view text, Number& number) {
  if (!scan_whole(text, number)) {
    number = {.text = text};
    return is_among(text, {"nan", "inf", "-inf", "Inf", "-Inf"});
  }
  // Digits on both sides of an e, with no point or sign, are far more often a hexadecimal id.
  return number.is_integer || !std::ranges::all_of(text, [](char byte) {
           return (byte >= '0' && byte <= '9') || byte == 'e' || byte == 'E';
         });
}

bool append_loose_number(std::string_view text, literal::Column& column) {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  if (text.ends_with('.')) text.remove_suffix(1);
  if (text.empty() || text[0] == '-') return false;
  text.remove_prefix(std::min(text.find_first_not_of('0'), text.size()));
  std::string plain = concat(is_negative ? "-" : "", text.empty() || text[0] == '.' ? "0" : "", text);
  const size_t size = plain.size();
  plain.resize(size + BufferPool::kSlack);
  Number number;
  return scan_whole({plain.data(), size}, number) && column.append_number(number);
}

}  // namespace

void Evidence::add(Bytes text) {
  const std::string_view word = trimmed(text);
  if (Number number; read_number(word, number)) {
    kinds_ |= kNumber;
    numbers_.add(literal::NumberRange(number));
  } else if (is_absent(word)) {
    kinds_ |= kAbsent;
  } else {
    kinds_ |= read_bool(word) ? kBool : kText;
  }
}

void Evidence::merge(const Evidence& other) {
  kinds_ |= other.kinds_;
  numbers_.add(other.numbers_);
}

Field Evidence::field(const std::string& name) const {
  if (kinds_ == 0) return {name, "n"};
  const int kinds = kinds_ & ~kAbsent;
  if (kinds == kBool) return {name, "b"};
  return {name, kinds == kNumber && numbers_.format() != nullptr ? numbers_.format() : "u"};
}

bool append_field(Bytes text, bool is_learned, literal::Column& column) {
  const std::string_view word = trimmed(text);
  if (Number number; read_number(word, number) && column.append_number(number)) return true;
  if (is_absent(word) && column.field().nullable && column.type() != Type::Null) {
    column.append_null();
    return true;
  }
  if (const std::optional<bool> value = read_bool(word)) return column.append_bool(*value);
  if (is_learned) return false;
  if (column.type() == Type::Bool) return is_among(word, {"0", "1"}) && column.append_bool(word == "1");
  return column.append_text(word) || append_loose_number(word, column);
}

}  // namespace headrace::csv
