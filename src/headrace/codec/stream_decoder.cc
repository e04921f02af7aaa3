#include "headrace/codec/stream_decoder.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>

#include "headrace/base/error.h"
#include "headrace/base/utf8.h"

namespace headrace {
namespace {

using namespace std::string_view_literals;
using Output = std::span<uint8_t>;

class Copier final : public StreamDecoder {
 public:
  void decode(Bytes& input, Output& output) override {
    const size_t size = std::min(input.size(), output.size());
    copy_bytes(output.data(), input.data(), static_cast<int64_t>(size));
    input = input.subspan(size);
    output = output.subspan(size);
  }
  bool is_whole() const override { return true; }
};

class Inflater final : public StreamDecoder {
 public:
  explicit Inflater(Wrapping wrapping) : wrapping_(wrapping) { isal_inflate_init(&state_); }

  void decode(Bytes& input, Output& output) override {
    if (stage_ == Stage::Between) {
      // Tapes and some archivers pad with zeros.
      input = {std::ranges::find_if(input, std::identity()), input.end()};
      if (input.empty()) return;
      start_member();
    }
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the library only reads it.
    state_.next_in = const_cast<uint8_t*>(input.data());
    state_.avail_in = std::min<size_t>(input.size(), INT32_MAX);
    state_.next_out = output.data();
    state_.avail_out = std::min<size_t>(output.size(), INT32_MAX);
    if (stage_ == Stage::Header) read_header();
    if (stage_ == Stage::Body) inflate();
    input = input.subspan(state_.next_in - input.data());
    output = output.subspan(state_.next_out - output.data());
  }

  bool is_whole() const override { return stage_ == Stage::Between; }

 private:
  enum class Stage : uint8_t { Between, Header, Body };

  void start_member() {
    if (members_++ > 0 && wrapping_ == Wrapping::Zlib) corrupt("the zlib data ends, but the file goes on");
    isal_inflate_reset(&state_);
    isal_gzip_header_init(&header_);
    state_.crc_flag = wrapping_ == Wrapping::Zlib ? ISAL_ZLIB : ISAL_GZIP_NO_HDR_VER;
    stage_ = wrapping_ == Wrapping::Zlib ? Stage::Body : Stage::Header;
  }

  // Left to isal_inflate, a header that arrives in two pieces would lose its flags.
  void read_header() {
    const int status = isal_read_gzip_header(&state_, &header_);
    if (status == ISAL_END_INPUT) return;
    if (status != ISAL_DECOMP_OK) {
      corrupt(members_ > 1 ? "the gzip data ends, but the file goes on" : "its gzip header is damaged");
    }
    stage_ = Stage::Body;
  }

  void inflate() {
    const int status = isal_inflate(&state_);
    if (status != ISAL_DECOMP_OK) {
      corrupt("the ", wrapping_name(wrapping_), " data is damaged",
              status == ISAL_INCORRECT_CHECKSUM ? ": checksum mismatch" : "");
    }
    if (state_.block_state == ISAL_BLOCK_FINISH) stage_ = Stage::Between;
  }

  Wrapping wrapping_;
  Stage stage_ = Stage::Between;
  int64_t members_ = 0;
  isal_gzip_header header_{};
  inflate_state state_{};
};

class ZstdDecoder final : public StreamDecoder {
 public:
  ZstdDecoder() {
    if (!context_) throw std::bad_alloc();
    // Public dumps are often made with `zstd --long=31`.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 31);
  }

  void decode(Bytes& input, Output& output) override {
    if (is_whole_ && input.empty()) return;
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
    if (ZSTD_getErrorCode(status) == ZSTD_error_dictionary_wrong) {
      throw Error(ErrorKind::Unsupported, "it is compressed with a zstd dictionary, which it does not hold",
                  "decompress it with zstd -D, or compress it without a dictionary");
    }
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge) {
      fail(ErrorKind::Unsupported, "its zstd window is over the limit of 2 GiB");
    }
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) {
      fail(ErrorKind::Io, "out of memory for its zstd window");
    }
    if (ZSTD_isError(status) != 0) corrupt("the zstd data is damaged: ", ZSTD_getErrorName(status));
    is_whole_ = status == 0;
    input = input.subspan(from.pos);
    output = output.subspan(to.pos);
  }

  bool is_whole() const override { return is_whole_; }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  bool is_whole_ = true;
};

// The mark is any two bytes that name deflate and a window, and make a multiple of 31. Some are letters, such as "x^".
bool is_zlib(Bytes head, bool may_be_text) {
  if ((head[0] & 0x8f) != 8 || (head[0] * 256 + head[1]) % 31 != 0) return false;
  if (head[0] == 0x78 && (!may_be_text || head[1] == 0x01 || head[1] == 0x9c)) return true;
  const auto inflater = std::make_unique<Inflater>(Wrapping::Zlib);
  std::array<uint8_t, 4 * kKiB> contents{};
  Bytes input = head;
  Output output = contents;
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

std::unique_ptr<StreamDecoder> StreamDecoder::start(Wrapping wrapping) {
  if (wrapping == Wrapping::None) return std::make_unique<Copier>();
  if (wrapping == Wrapping::Zstd) return std::make_unique<ZstdDecoder>();
  return std::make_unique<Inflater>(wrapping);
}

}  // namespace headrace
