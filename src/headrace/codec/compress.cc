#include "headrace/codec/compress.h"

#include <libdeflate.h>
#include <lz4.h>
#include <lz4frame.h>
#include <zstd.h>

#include <memory>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/codec/snappy_compress.h"

namespace headrace {
namespace {

Buffer compress_gzip(int level, Bytes input, BufferPool& pool) {
  using Compressor = std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)>;
  thread_local Compressor context(nullptr, libdeflate_free_compressor);
  thread_local int context_level = 0;
  if (std::exchange(context_level, level) != level || !context) context.reset(libdeflate_alloc_compressor(level));
  if (!context) fail(ErrorKind::Usage, "gzip cannot compress at level ", level);
  Buffer output = pool.allocate(static_cast<int64_t>(libdeflate_gzip_compress_bound(context.get(), input.size())));
  output.shrink(static_cast<int64_t>(
      libdeflate_gzip_compress(context.get(), input.data(), input.size(), output.data(), output.size())));
  return output;
}

Buffer compress_zstd(int level, Bytes input, BufferPool& pool) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  Buffer output = pool.allocate(static_cast<int64_t>(ZSTD_compressBound(input.size())));
  const size_t size = ZSTD_compress2(context.get(), output.data(), output.size(), input.data(), input.size());
  if (ZSTD_isError(size) != 0) fail(ErrorKind::Internal, "zstd failed: ", ZSTD_getErrorName(size));
  output.shrink(static_cast<int64_t>(size));
  return output;
}

Buffer compress_lz4_block(Bytes input, BufferPool& pool) {
  const auto size = static_cast<int>(input.size());
  Buffer output = pool.allocate(LZ4_compressBound(size));
  const auto* chars = reinterpret_cast<const char*>(input.data());
  output.shrink(LZ4_compress_default(chars, output.as<char>(), size, static_cast<int>(output.size())));
  if (output.empty()) fail(ErrorKind::Internal, "lz4 cannot compress ", input.size(), " bytes");
  return output;
}

Buffer compress_lz4_frame(Bytes input, BufferPool& pool) {
  // Blocks of the default size that stand alone have a table of 16-bit positions, which makes them the quickest.
  const LZ4F_preferences_t preferences{.frameInfo = {.blockMode = LZ4F_blockIndependent}};
  Buffer output = pool.allocate(static_cast<int64_t>(LZ4F_compressFrameBound(input.size(), &preferences)));
  const size_t size = LZ4F_compressFrame(output.data(), output.size(), input.data(), input.size(), &preferences);
  if (LZ4F_isError(size) != 0) fail(ErrorKind::Internal, "lz4 failed: ", LZ4F_getErrorName(size));
  output.shrink(static_cast<int64_t>(size));
  return output;
}

}  // namespace

Buffer compress(Codec codec, int level, Bytes input, BufferPool& pool) {
  switch (codec) {
    case Codec::Gzip: return compress_gzip(level, input, pool);
    case Codec::Zstd: return compress_zstd(level, input, pool);
    case Codec::Snappy: return snappy::compress(input, pool);
    case Codec::Lz4Block: return compress_lz4_block(input, pool);
    case Codec::Lz4Frame: return compress_lz4_frame(input, pool);
    default: fail(ErrorKind::Unsupported, "the engine does not compress with ", codec_name(codec));
  }
}

}  // namespace headrace
