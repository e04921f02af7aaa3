#include "headrace/codec/wrapping.h"

#include <zstd.h>

#include <array>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/base/utf8.h"
#include "headrace/codec/stream_decoder.h"

namespace headrace {
namespace {

using namespace std::string_view_literals;

// The mark is any two bytes that name deflate and a window, and make a multiple of 31. Some are letters, such as "x^".
bool is_zlib(Bytes head, bool may_be_text) {
  if ((head[0] & 0x8f) != 8 || (head[0] * 256 + head[1]) % 31 != 0) return false;
  if (head[0] == 0x78 && (!may_be_text || head[1] == 0x01 || head[1] == 0x9c)) return true;
  const auto inflater = StreamDecoder::start(Wrapping::Zlib);
  std::array<uint8_t, 4 * kKiB> contents{};
  Bytes input = head;
  std::span<uint8_t> output = contents;
  try {
    inflater->decode(input, output);
  } catch (const Error&) {
    return false;
  }
  // A little text may inflate by chance. Its last character may be cut.
  return inflater->is_whole() || valid_utf8_size(as_text(head)) + 3 < head.size();
}

void refuse_other_compressions(std::string_view head) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kMarks = {{{"\xfd"
                                                                                     "7zXZ\0"sv,
                                                                                     "xz"},
                                                                                    {"\x04\x22\x4d\x18", "lz4"},
                                                                                    {"PK\x03\x04", "zip"}}};
  const auto refuse = [](std::string_view name) {
    throw Error(ErrorKind::Unsupported, concat("it is compressed with ", name),
                "decompress it, or compress it with gzip or zstd");
  };
  for (const auto& [mark, name] : kMarks) {
    if (head.starts_with(mark)) refuse(name);
  }
  if (head.size() >= 10 && head.starts_with("BZh") && head.substr(4).starts_with("1AY&SY")) refuse("bzip2");
}

}  // namespace

std::string_view wrapping_name(Wrapping wrapping) {
  constexpr std::array<std::string_view, 4> kNames = {"none", "gzip", "zlib", "zstd"};
  return kNames[static_cast<size_t>(wrapping)];
}

Wrapping recognise_wrapping(Bytes head, bool may_be_text) {
  if (as_text(head).starts_with("\x1f\x8b")) return Wrapping::Gzip;
  if (head.size() < 4) return Wrapping::None;
  const auto magic = load<uint32_t>(head.data());
  if (magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) {
    return Wrapping::Zstd;
  }
  if (is_zlib(head, may_be_text)) return Wrapping::Zlib;
  refuse_other_compressions(as_text(head));
  return Wrapping::None;
}

}  // namespace headrace
