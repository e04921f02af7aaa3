#include "headrace/codec/codec.h"

#include <libdeflate.h>
#include <lz4.h>
#include <lz4frame.h>
#include <zstd.h>

#include <algorithm>
#include <climits>
#include <memory>

#include "headrace/base/error.h"
#include "headrace/codec/snappy.h"
#include "headrace/codec/stream_decoder.h"

namespace headrace {
namespace {

using Output = std::span<uint8_t>;

template <class Context, auto Free>
using Owned = std::unique_ptr<Context, decltype([](Context* context) { Free(context); })>;

// Several members may follow each other, and some writers store zlib streams under gzip's name.
bool decompress_gzip(Bytes input, Output output) {
  thread_local const Owned<libdeflate_decompressor, libdeflate_free_decompressor> context(
      libdeflate_alloc_decompressor());
  while (!input.empty() && !output.empty()) {
    const auto inflate = input[0] == 0x1f ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex;
    size_t consumed = 0;
    size_t produced = 0;
    if (inflate(context.get(), input.data(), input.size(), output.data(), output.size(), &consumed, &produced) !=
        LIBDEFLATE_SUCCESS) {
      return false;
    }
    input = input.subspan(consumed);
    output = output.subspan(produced);
  }
  return output.empty();
}

bool decompress_zstd(Bytes input, Output output) {
  thread_local const Owned<ZSTD_DCtx, ZSTD_freeDCtx> context(ZSTD_createDCtx());
  return ZSTD_decompressDCtx(context.get(), output.data(), output.size(), input.data(), input.size()) == output.size();
}

bool decompress_lz4_block(Bytes input, Output output) {
  return input.size() <= INT_MAX && output.size() <= INT_MAX &&
         LZ4_decompress_safe(reinterpret_cast<const char*>(input.data()), reinterpret_cast<char*>(output.data()),
                             static_cast<int>(input.size()), static_cast<int>(output.size())) == std::ssize(output);
}

bool decompress_lz4_frame(Bytes input, Output output) {
  thread_local const Owned<LZ4F_dctx, LZ4F_freeDecompressionContext> context([] {
    LZ4F_dctx* created = nullptr;
    LZ4F_createDecompressionContext(&created, LZ4F_VERSION);
    return created;
  }());
  LZ4F_resetDecompressionContext(context.get());
  size_t consumed = input.size();
  size_t produced = output.size();
  return LZ4F_decompress(context.get(), output.data(), &produced, input.data(), &consumed, nullptr) == 0 &&
         produced == output.size();
}

// A block is its decompressed size, and then as many compressed parts as make that up, each after its own size. Sizes
// are 32-bit big-endian.
bool decompress_hadoop_blocks(Bytes input, Output output) {
  for (size_t left_in_block = 0; input.size() >= 4;) {
    const uint32_t size = __builtin_bswap32(load<uint32_t>(input.data()));
    input = input.subspan(4);
    if (left_in_block == 0) {
      left_in_block = size;
      continue;
    }
    if (size > input.size() || left_in_block > output.size() || std::max<size_t>(size, left_in_block) > INT_MAX) {
      return false;
    }
    const int produced =
        LZ4_decompress_safe(reinterpret_cast<const char*>(input.data()), reinterpret_cast<char*>(output.data()),
                            static_cast<int>(size), static_cast<int>(left_in_block));
    if (produced < 0) return false;
    input = input.subspan(size);
    output = output.subspan(produced);
    left_in_block -= produced;
  }
  return input.empty() && output.empty();
}

bool copy_unchanged(Bytes input, Output output) {
  if (input.size() != output.size()) return false;
  copy_bytes(output.data(), input.data(), std::ssize(input));
  return true;
}

bool decompress_stream(Codec codec, Bytes input, Output output) {
  const std::unique_ptr<StreamDecoder> decoder = StreamDecoder::start(codec);
  for (size_t before = SIZE_MAX; input.size() + output.size() < before;) {
    before = input.size() + output.size();
    decoder->decode(input, output);
  }
  return output.empty() && decoder->is_whole();
}

bool try_decompress(Codec codec, Bytes input, Output output) {
  switch (codec) {
    case Codec::None: return copy_unchanged(input, output);
    case Codec::Snappy: return snappy::decompress(input, output);
    case Codec::Gzip: return decompress_gzip(input, output);
    case Codec::Zstd: return decompress_zstd(input, output);
    case Codec::Lz4Block: return decompress_lz4_block(input, output);
    case Codec::Lz4Frame: return decompress_lz4_frame(input, output);
    case Codec::Lz4Hadoop: return decompress_hadoop_blocks(input, output) || decompress_lz4_block(input, output);
    case Codec::Brotli:
    case Codec::Bzip2: return decompress_stream(codec, input, output);
  }
  return false;
}

}  // namespace

std::string_view codec_name(Codec codec) {
  switch (codec) {
    case Codec::None: return "none";
    case Codec::Snappy: return "snappy";
    case Codec::Gzip: return "gzip";
    case Codec::Brotli: return "brotli";
    case Codec::Zstd: return "zstd";
    case Codec::Bzip2: return "bzip2";
    default: return "lz4";
  }
}

void decompress(Codec codec, Bytes input, std::span<uint8_t> output) {
  // Writers differ on whether nothing is stored as no bytes or as an empty stream.
  if (!output.empty() && !try_decompress(codec, input, output)) {
    corrupt("the ", codec_name(codec), " data is damaged: it does not decompress to ", output.size(), " bytes");
  }
}

std::optional<int64_t> find_verbatim(Codec codec, Bytes input, int64_t size) {
  return codec == Codec::Snappy ? snappy::find_verbatim(input, size) : std::nullopt;
}

uint32_t crc32(Bytes bytes) { return libdeflate_crc32(0, bytes.data(), bytes.size()); }

}  // namespace headrace
