#include "headrace/format/jsonl/encoder.h"

#include "headrace/base/error.h"
#include "headrace/base/utf8.h"
#include "headrace/column/validate_text.h"
#include "headrace/format/jsonl/printer.h"

namespace headrace::jsonl {
namespace {

// Long enough to compress as well as a whole file does, and short enough to stay in the last cache.
constexpr int64_t kPieceBytes = 4 * kMiB;

[[noreturn]] void fail_on_invalid_text(const Field& root, const Array& rows) {
  for (size_t column = 0; column < root.children.size(); ++column) {
    if (!find_invalid_text(root.children[column], rows.children[column])) continue;
    throw Error(ErrorKind::Usage, concat("column '", root.children[column].name, "' holds text that is not UTF-8"),
                "cast it to binary, which is written in base64");
  }
  fail(ErrorKind::Usage, "a column's name is not UTF-8");
}

}  // namespace

Encoder::Encoder(const Schema& schema) : root_("", "+s", schema.fields) {
  for (const Field& field : schema.fields) {
    if (literal::can_be_written_out(field)) continue;
    throw Error(ErrorKind::Unsupported, concat("column '", field.name, "': JSONL cannot store ", describe_type(field)),
                "write the format 'arrow' instead");
  }
}

EncodedBlock Encoder::encode(const Batch& block) {
  Array rows{.shape = root_.shape, .length = block.rows};
  for (size_t column = 0; column < root_.children.size(); ++column) rows.children.push_back(block.column(column));
  const Printer printer(root_, rows, pool_);
  EncodedBlock encoded{.rows = block.rows};
  for (int64_t row = 0; row < block.rows;) {
    GrowingBuffer lines(pool_);
    lines.plan(kPieceBytes);
    for (; row < block.rows && lines.size() < kPieceBytes - kPieceBytes / 16; ++row) {
      const int64_t start = lines.size();
      printer.append(row, lines);
      kWrittenRecordBytes.check(lines.size() - start);
      *lines.extend(1) = '\n';
    }
    if (!is_utf8(lines.bytes())) fail_on_invalid_text(root_, rows);
    encoded.pieces.push_back(lines.finish());
  }
  return encoded;
}

}  // namespace headrace::jsonl
