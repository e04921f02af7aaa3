#include "headrace/column/json_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace headrace {
namespace {

constexpr std::string_view kScalarFormats = "nbuUcCsSiIlLfg";

void append_string(std::string_view text, std::string& out) {
  out += '"';
  while (!text.empty()) {
    const auto* special = std::ranges::find_if(text, [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; });
    out.append(text.begin(), special);
    if (special == text.end()) break;
    if (*special == '"' || *special == '\\' || *special == '\n') {
      out += {'\\', *special == '\n' ? 'n' : *special};
    } else {
      out += {'\\', 'u', '0', '0', "01"[*special / 16], "0123456789abcdef"[*special % 16]};
    }
    text = {special + 1, text.end()};
  }
  out += '"';
}

template <class Number>
void append_stored(const uint8_t* stored, std::string& out) {
  const auto number = load<Number>(stored);
  if constexpr (std::is_floating_point_v<Number>) {
    if (std::isnan(number)) {
      out += "NaN";
    } else if (std::isinf(number)) {
      out += number < 0 ? "-Infinity" : "Infinity";
    } else {
      const size_t start = out.size();
      append_number(number, out);
      // Otherwise it would be read as an integer.
      if (out.find_first_of(".e", start) == std::string::npos) out += ".0";
    }
  } else {
    append_number(number, out);
  }
}

void append_fixed(char format, const uint8_t* stored, std::string& out) {
  switch (format) {
    case 'c': append_stored<int8_t>(stored, out); break;
    case 'C': append_stored<uint8_t>(stored, out); break;
    case 's': append_stored<int16_t>(stored, out); break;
    case 'S': append_stored<uint16_t>(stored, out); break;
    case 'i': append_stored<int32_t>(stored, out); break;
    case 'I': append_stored<uint32_t>(stored, out); break;
    case 'l': append_stored<int64_t>(stored, out); break;
    case 'L': append_stored<uint64_t>(stored, out); break;
    case 'f': append_stored<float>(stored, out); break;
    default: append_stored<double>(stored, out);
  }
}

void append_list(const Field& field, const Array& array, int64_t first, int64_t end, std::string& out) {
  out += '[';
  for (int64_t item = first; item < end; ++item) {
    if (item > first) out += ',';
    append_json(field.children[0], array.children[0], item, out);
  }
  out += ']';
}

}  // namespace

template <class Number>
void append_number(Number number, std::string& out) {
  std::array<char, 32> text{};
  out.append(text.data(), std::to_chars(text.begin(), text.end(), number).ptr);
}

template void append_number(int64_t, std::string&);
template void append_number(double, std::string&);

bool fits_json(const Field& field) {
  const Layout layout = field.shape.layout;
  if (layout == Layout::List || layout == Layout::FixedList || layout == Layout::Struct) {
    return std::ranges::all_of(field.children, fits_json);
  }
  return field.format.size() == 1 && kScalarFormats.find(field.format[0]) != std::string_view::npos;
}

void append_json(const Field& field, const Array& array, int64_t row, std::string& out) {
  const int64_t stored_row = array.offset + row;
  const int64_t width = array.shape.width;
  switch (array.is_valid(row) ? array.shape.layout : Layout::Null) {
    case Layout::Bool: out += get_bit(array.values.data(), stored_row) ? "true" : "false"; break;
    case Layout::Fixed: append_fixed(field.format[0], array.values.data() + stored_row * width, out); break;
    case Layout::Binary: append_string(as_text(array.bytes_at(row)), out); break;
    case Layout::List: append_list(field, array, array.offset_at(row), array.offset_at(row + 1), out); break;
    case Layout::FixedList: append_list(field, array, stored_row * width, (stored_row + 1) * width, out); break;
    case Layout::Struct:
      out += '{';
      for (size_t i = 0; i < field.children.size(); ++i) {
        if (i > 0) out += ',';
        append_string(field.children[i].name, out);
        out += ':';
        append_json(field.children[i], array.children[i], stored_row, out);
      }
      out += '}';
      break;
    default: out += "null";
  }
}

}  // namespace headrace
