#include "headrace/format/tfrecord/encoder.h"

#include "headrace/base/growing_buffer.h"
#include "headrace/format/example/encoder.h"
#include "headrace/format/tfrecord/framing.h"

namespace headrace::tfrecord {

EncodedBlock encode(const Batch& batch, BufferPool& pool) {
  constexpr int64_t kPieceBytes = 2 * kMiB;
  EncodedBlock block{.rows = batch.rows};
  example::RowEncoder rows(batch);
  GrowingBuffer piece(pool);
  for (int64_t row = 0; row < batch.rows; ++row) {
    const int64_t size = rows.measure(row);
    if (piece.size() > 0 && piece.size() + size + kFramingBytes > kPieceBytes) block.pieces.push_back(piece.finish());
    piece.plan(kPieceBytes);
    uint8_t* header = piece.extend(size + kFramingBytes);
    uint8_t* payload = header + kHeaderBytes;
    store(header, size);
    store(header + sizeof size, checksum({header, sizeof size}));
    rows.write(payload);
    store(payload + size, checksum({payload, payload + size}));
  }
  if (piece.size() > 0) block.pieces.push_back(piece.finish());
  return block;
}

}  // namespace headrace::tfrecord
