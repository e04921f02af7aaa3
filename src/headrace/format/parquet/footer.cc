// The numbers in this file are field ids from parquet.thrift.
#include "headrace/format/parquet/footer.h"

#include <algorithm>

#include "headrace/base/base64.h"
#include "headrace/base/byte_writing.h"
#include "headrace/base/limits.h"
#include "headrace/format/parquet/thrift_writer.h"

namespace headrace::parquet {
namespace {

constexpr int64_t kTrailerBytes = 8;
constexpr int64_t kFirstRead = 64 * kKiB;
constexpr int64_t kScanRead = 256 * kKiB;
constexpr int64_t kRowGroupsField = 4;
constexpr std::string_view kArrowSchemaKey = "ARROW:schema";
// How that key lies in a KeyValue struct, up to the value's size.
constexpr std::string_view kArrowSchemaEntry = "\030\014ARROW:schema\030";

ByteRange locate_footer(ByteSource& file) {
  const int64_t end = file.size() - kTrailerBytes;
  const Buffer trailer = end < std::ssize(kMagic) ? Buffer() : file.read({end, kTrailerBytes});
  if (as_text(trailer.bytes()).ends_with("PARE")) fail(ErrorKind::Unsupported, "encrypted Parquet cannot be read");
  if (!as_text(trailer.bytes()).ends_with(kMagic)) {
    if (as_text(file.read({0, std::min(file.size(), std::ssize(kMagic))}).bytes()) == kMagic) {
      corrupt("the Parquet file has no footer: it is truncated, or still being written");
    }
    corrupt("not a Parquet file: it neither starts nor ends with the magic bytes PAR1");
  }
  const int64_t size = load<uint32_t>(trailer.data());
  if (size == 0 || size > end - std::ssize(kMagic)) corrupt("the footer is damaged: its size is ", size);
  return {end - size, size};
}

}  // namespace

Footer::Footer(ByteSource& file) : file_(file), window_(file, locate_footer(file)) {
  at_place(
      [this] {
        parse_head();
        if (rows_ > 0 && window_.bounds().size > kScanRead) arrow_schema_ = search_arrow_schema();
        if (arrow_schema_) return;
        Scan scan = scan_;
        arrow_schema_ = finish(scan).arrow_schema;
        // Some writers leave the footer's own count at 0.
        if (rows_ == 0) rows_ = scan.rows;
        if (rows_ != scan.rows) corrupt("it counts ", rows_, " rows, but its row groups hold ", scan.rows);
      },
      "footer");
}

void Footer::parse_head() {
  const int64_t start = window_.bounds().offset;
  scan_.position = start;
  scan_.row_groups_left = window_.parse(scan_.position, kFirstRead, [&](ThriftReader& reader) {
    schema_.clear();
    for (ThriftField field; reader.next(field);) {
      if (field.id == kRowGroupsField) return reader.list(field);
      if (field.id == 2) {
        schema_range_.offset = start + reader.consumed();
        const int64_t elements = reader.list(field);
        limits::kFields.check(elements - 1);
        for (int64_t left = elements; left > 0; --left) schema_.push_back(parse_schema_element(reader));
        schema_range_.size = start + reader.consumed() - schema_range_.offset;
      } else if (field.id == 3) {
        rows_ = reader.count(field);
      } else {
        reader.skip(field);
      }
    }
    corrupt("it lists no row groups");
  });
  if (schema_.empty()) corrupt("it has no schema");
}

// The Arrow schema is needed before the first row is read, and lies behind all the row groups. So look for it near the
// end. next_row_group checks the find when it gets there.
std::optional<std::string> Footer::search_arrow_schema() {
  const int64_t size = std::min(window_.bounds().size, kFirstRead + 32 * schema_range_.size);
  const Buffer tail = file_.read({window_.bounds().end() - size, size});
  const size_t found = as_text(tail.bytes()).rfind(kArrowSchemaEntry);
  if (found == std::string_view::npos) return std::nullopt;
  ByteCursor cursor(tail.bytes().subspan(found + kArrowSchemaEntry.size()));
  try {
    const std::string_view value = as_text(cursor.take(cursor.varint()));
    if (cursor.read<uint8_t>() == 0 && decode_base64(value)) return std::string(value);
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Footer::RowGroup Footer::parse_row_group(Scan& scan, const std::vector<uint8_t>* wanted) {
  const int64_t start = scan.position;
  RowGroup group = window_.parse(scan.position, kScanRead, [&](ThriftReader& reader) {
    RowGroup parsed;
    reader.fields([&](ThriftField field) {
      if (field.id == 1 && wanted != nullptr) {
        if (reader.list(field) != std::ssize(*wanted)) corrupt("a row group has other columns than the schema");
        for (const uint8_t is_wanted : *wanted) {
          if (is_wanted != 0) {
            parsed.chunks.push_back(parse_column_chunk(reader));
          } else {
            reader.skip(ThriftType::Struct);
          }
        }
      } else if (field.id == 3) {
        parsed.rows = reader.count(field);
      } else {
        reader.skip(field);
      }
    });
    return parsed;
  });
  if (wanted != nullptr && std::ssize(group.chunks) != std::ranges::count(*wanted, 1))
    corrupt("a row group has no columns");
  group.metadata = {start, scan.position - start};
  --scan.row_groups_left;
  if (__builtin_add_overflow(scan.rows, group.rows, &scan.rows)) corrupt("it has impossibly many rows");
  return group;
}

Footer::Tail Footer::finish(Scan& scan) {
  while (scan.row_groups_left > 0) parse_row_group(scan, nullptr);
  return window_.parse(scan.position, kScanRead, [](ThriftReader& reader) {
    Tail tail;
    for (ThriftField field{.id = kRowGroupsField}; reader.next(field);) {
      if (field.id == 5) {
        for (int64_t left = reader.list(field); left > 0; --left) {
          std::string_view key;
          reader.fields([&](ThriftField part) {
            if (part.id == 1) {
              key = reader.text(part);
            } else if (part.id == 2 && key == kArrowSchemaKey) {
              tail.arrow_schema = reader.text(part);
            } else {
              reader.skip(part);
            }
          });
        }
      } else if (field.id == 6) {
        tail.writer = reader.text(field);
      } else {
        reader.skip(field);
      }
    }
    return tail;
  });
}

std::optional<Footer::RowGroup> Footer::next_row_group(const std::vector<uint8_t>* wanted) {
  return at_place(
      [&] {
        std::optional<RowGroup> group;
        if (scan_.row_groups_left > 0) group = parse_row_group(scan_, wanted);
        if (!is_checked_ && (scan_.rows >= rows_ || scan_.row_groups_left == 0)) {
          Scan rest = scan_;
          Tail tail = finish(rest);
          if (rest.rows != rows_) corrupt("it counts ", rows_, " rows, but its row groups hold ", rest.rows);
          if (tail.arrow_schema != arrow_schema_) corrupt("it holds a second Arrow schema");
          writer_ = std::move(tail.writer);
          is_checked_ = true;
          window_.release();
        }
        return group;
      },
      "footer");
}

Footer::RowGroup Footer::row_group_at(ByteRange metadata, const std::vector<uint8_t>& wanted) {
  if (!window_.holds(metadata)) window_.move_to(metadata);
  Scan scan{.position = metadata.offset};
  return at_place([&] { return parse_row_group(scan, &wanted); }, "footer");
}

std::string Footer::standalone(const RowGroup* row_group) const {
  ThriftWriter footer;
  footer.structure([&] {
    footer.i32(1, 1);  // The version.
    footer.field(2, ThriftType::List).verbatim(as_text(file_.read(schema_range_).bytes()));
    footer.i64(3, row_group == nullptr ? 0 : row_group->rows);
    footer.field(kRowGroupsField, ThriftType::List).list(ThriftType::Struct, row_group == nullptr ? 0 : 1);
    if (row_group != nullptr) footer.verbatim(as_text(file_.read(row_group->metadata).bytes()));
    if (!arrow_schema_) return;
    footer.field(5, ThriftType::List).list(ThriftType::Struct, 1);
    footer.structure([&] {
      footer.field(1, ThriftType::Binary).text(kArrowSchemaKey);
      footer.field(2, ThriftType::Binary).text(*arrow_schema_);
    });
  });
  std::string file = concat(kMagic, footer.take());
  append_raw(file, static_cast<uint32_t>(file.size() - kMagic.size()));
  return file.append(kMagic);
}

}  // namespace headrace::parquet
