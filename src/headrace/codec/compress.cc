#include "headrace/codec/compress.h"

#include <libdeflate.h>
#include <zstd.h>

#include <memory>

#include "headrace/base/error.h"

namespace headrace {
namespace {

Buffer compress_gzip(int level, Bytes input, BufferPool& pool) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> context(
      libdeflate_alloc_compressor(level), libdeflate_free_compressor);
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

}  // namespace

Buffer compress(Codec codec, int level, Bytes input, BufferPool& pool) {
  if (codec == Codec::Gzip) return compress_gzip(level, input, pool);
  if (codec == Codec::Zstd) return compress_zstd(level, input, pool);
  fail(ErrorKind::Unsupported, "the engine does not compress with ", codec_name(codec));
}

}  // namespace headrace
