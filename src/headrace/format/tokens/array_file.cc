// NumPy's header is "\x93NUMPY", two bytes of version, the size of the rest in 16 bits (from version 2, in 32), and a
// Python dict such as {'descr': '<u2', 'fortran_order': False, 'shape': (8, 2048), }.
// That of llm.c and modded-nanogpt is 256 int32s: a magic number, a version, the count of tokens, and zeros.
#include "headrace/format/tokens/array_file.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "headrace/base/byte_cursor.h"

namespace headrace::tokens {
namespace {

struct NumberType {
  std::string_view name;
  std::string_view numpy_code;
  std::string_view format;
};

constexpr auto kNumberTypes = std::to_array<NumberType>({
    {"uint8", "u1", "C"},
    {"uint16", "u2", "S"},
    {"uint32", "u4", "I"},
    {"uint64", "u8", "L"},
    {"int8", "i1", "c"},
    {"int16", "i2", "s"},
    {"int32", "i4", "i"},
    {"int64", "i8", "l"},
    {"float16", "f2", "e"},
    {"float32", "f4", "f"},
    {"float64", "f8", "g"},
});

constexpr std::string_view kNumpyMagic = "\x93NUMPY";
constexpr int64_t kLlmCHeaderBytes = 1024;
constexpr std::array<int32_t, 2> kLlmC16Bits = {20240520, 1};
constexpr std::array<int32_t, 2> kLlmC32Bits = {20240801, 7};

/// The text from the start of a key's value.
std::string_view value_of(std::string_view dict, std::string_view key) {
  const size_t at = dict.find(concat("'", key, "':"));
  const size_t start = at == std::string_view::npos ? at : dict.find_first_not_of(' ', at + key.size() + 3);
  if (start == std::string_view::npos) corrupt("its header has no '", key, "'");
  return dict.substr(start);
}

std::vector<int64_t> parse_shape(std::string_view text) {
  std::vector<int64_t> shape;
  text = text.substr(0, text.find(')'));
  for (size_t at = 0; (at = text.find_first_not_of("(, L", at)) != std::string_view::npos;) {
    const auto [end, error] = std::from_chars(&text[at], std::to_address(text.end()), shape.emplace_back());
    if (error != std::errc() || shape.back() < 0) corrupt("its header has no valid shape");
    at = end - text.data();
  }
  return shape;
}

void read_numpy_header(Bytes head, ArrayFile& file) {
  ByteCursor cursor(head.subspan(kNumpyMagic.size()));
  const uint8_t version = cursor.take(2)[0];
  if (version < 1 || version > 3) fail(ErrorKind::Unsupported, "it has version ", version, " of NumPy's format");
  const std::string_view dict = as_text(cursor.take(version == 1 ? cursor.read<uint16_t>() : cursor.read<uint32_t>()));
  const std::string_view quoted = value_of(dict, "descr");
  const std::string_view code = quoted.starts_with('\'') ? quoted.substr(1, quoted.find('\'', 1) - 1) : "structured";
  const auto* type =
      std::ranges::find(kNumberTypes, code.substr(std::min<size_t>(code.size(), 1)), &NumberType::numpy_code);
  if (type == kNumberTypes.end() || code.starts_with('>')) {
    throw Error(ErrorKind::Unsupported, concat("its dtype is ", code),
                "only little-endian integers and floats are read");
  }
  file.shape = parse_shape(value_of(dict, "shape"));
  if (!value_of(dict, "fortran_order").starts_with("False") && file.shape->size() > 1) {
    throw Error(ErrorKind::Unsupported, "it is in Fortran order", "save numpy.ascontiguousarray of it");
  }
  file.variant = "NumPy";
  file.header_bytes = cursor.position() - head.data();
  file.number = number_named(type->name);
}

void read_llm_c_header(Bytes head, ArrayFile& file) {
  ByteCursor cursor(ByteCursor(head).take(kLlmCHeaderBytes));
  file.variant = "llm.c";
  file.header_bytes = kLlmCHeaderBytes;
  file.number = number_named(cursor.read<std::array<int32_t, 2>>() == kLlmC16Bits ? "uint16" : "uint32");
  file.shape = std::vector<int64_t>{cursor.read<uint32_t>()};
}

}  // namespace

ArrayFile::ArrayFile(Bytes head, const std::optional<std::string>& dtype) {
  if (has_numpy_header(head)) {
    read_numpy_header(head, *this);
  } else if (has_llm_c_header(head)) {
    read_llm_c_header(head, *this);
  } else if (dtype) {
    variant = "headerless";
    number = number_named(*dtype);
  } else {
    throw Error(ErrorKind::Usage, "it has no header to say what its numbers are",
                "say so, as in dtype='uint16'; or, if it is Megatron's, put its .idx file beside it");
  }
  if (dtype && number_named(*dtype).format != number.format) {
    throw Error(ErrorKind::Usage, concat("its header says ", describe_type(number), ", not ", *dtype),
                "leave dtype= out");
  }
}

bool has_numpy_header(Bytes head) { return as_text(head).starts_with(kNumpyMagic); }

bool has_llm_c_header(Bytes head) {
  if (head.size() < sizeof kLlmC16Bits) return false;
  const auto start = load<std::array<int32_t, 2>>(head.data());
  return start == kLlmC16Bits || start == kLlmC32Bits;
}

Field number_named(std::string_view dtype) {
  const auto* type = std::ranges::find(kNumberTypes, dtype, &NumberType::name);
  if (type == kNumberTypes.end()) fail(ErrorKind::Usage, "dtype must be a type of integer or float, not ", dtype);
  return {"item", std::string(type->format)};
}

}  // namespace headrace::tokens
