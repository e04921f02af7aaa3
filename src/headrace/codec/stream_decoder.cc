#include "headrace/codec/stream_decoder.h"

#include <brotli/decode.h>
#include <bzlib.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>

#include "headrace/base/error.h"

namespace headrace {
namespace {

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

class BrotliDecoder final : public StreamDecoder {
 public:
  BrotliDecoder() {
    if (!state_) throw std::bad_alloc();
    // Riegeli writes windows past RFC 7932's 16 MiB.
    BrotliDecoderSetParameter(state_.get(), BROTLI_DECODER_PARAM_LARGE_WINDOW, 1);
  }

  void decode(Bytes& input, Output& output) override {
    size_t input_left = input.size();
    size_t output_left = output.size();
    const uint8_t* from = input.data();
    uint8_t* to = output.data();
    const auto result = BrotliDecoderDecompressStream(state_.get(), &input_left, &from, &output_left, &to, nullptr);
    if (result == BROTLI_DECODER_RESULT_ERROR) corrupt("the brotli data is damaged");
    input = input.last(input_left);
    output = output.last(output_left);
  }

  bool is_whole() const override { return BrotliDecoderIsFinished(state_.get()) != 0; }

 private:
  std::unique_ptr<BrotliDecoderState, decltype(&BrotliDecoderDestroyInstance)> state_{
      BrotliDecoderCreateInstance(nullptr, nullptr, nullptr), BrotliDecoderDestroyInstance};
};

class Bzip2Decoder final : public StreamDecoder {
 public:
  Bzip2Decoder() = default;
  ~Bzip2Decoder() override { BZ2_bzDecompressEnd(&stream_); }
  Bzip2Decoder(const Bzip2Decoder&) = delete;
  Bzip2Decoder& operator=(const Bzip2Decoder&) = delete;

  void decode(Bytes& input, Output& output) override {
    if (is_whole() && input.empty()) return;
    if (is_whole() && BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the library only reads it.
    stream_.next_in = const_cast<char*>(as_text(input).data());
    stream_.avail_in = std::min<size_t>(input.size(), INT32_MAX);
    stream_.next_out = reinterpret_cast<char*>(output.data());
    stream_.avail_out = std::min<size_t>(output.size(), INT32_MAX);
    const int status = BZ2_bzDecompress(&stream_);
    if (status != BZ_OK && status != BZ_STREAM_END) corrupt("the bzip2 data is damaged");
    input = input.subspan(stream_.next_in - as_text(input).data());
    output = output.subspan(stream_.next_out - reinterpret_cast<char*>(output.data()));
    if (status == BZ_STREAM_END) BZ2_bzDecompressEnd(&stream_);
  }

  bool is_whole() const override { return stream_.state == nullptr; }

 private:
  bz_stream stream_{};
};

}  // namespace

std::unique_ptr<StreamDecoder> StreamDecoder::start(Wrapping wrapping) {
  if (wrapping == Wrapping::None) return std::make_unique<Copier>();
  if (wrapping == Wrapping::Zstd) return std::make_unique<ZstdDecoder>();
  return std::make_unique<Inflater>(wrapping);
}

std::unique_ptr<StreamDecoder> StreamDecoder::start(Codec codec) {
  switch (codec) {
    case Codec::None: return std::make_unique<Copier>();
    case Codec::Zstd: return std::make_unique<ZstdDecoder>();
    case Codec::Brotli: return std::make_unique<BrotliDecoder>();
    case Codec::Bzip2: return std::make_unique<Bzip2Decoder>();
    default: return nullptr;
  }
}

}  // namespace headrace
