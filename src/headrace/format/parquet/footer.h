#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headrace/format/parquet/metadata.h"
#include "headrace/format/parquet/thrift_window.h"

namespace headrace::parquet {

inline constexpr std::string_view kMagic = "PAR1";

/// A file is "PAR1", its column chunks, the footer, the footer's 32-bit size, and "PAR1" again. The footer holds the
/// schema, the row count, every row group's chunks, and key-value pairs, in that order. The row groups of a wide
/// file run to megabytes, so they are parsed one at a time, when asked for.
class Footer {
 public:
  struct RowGroup {
    int64_t rows = 0;
    /// The chunks of the leaves that were asked for, in the file's order.
    std::vector<ChunkMetadata> chunks;
    ByteRange metadata;
  };

  explicit Footer(ByteSource& file);

  const std::vector<SchemaElement>& schema() const { return schema_; }
  /// The Arrow schema that the writer kept, in base64.
  const std::optional<std::string>& arrow_schema() const { return arrow_schema_; }
  int64_t rows() const { return rows_; }
  /// Known once every row group has been read.
  const std::string& writer() const { return writer_; }

  /// `wanted` has a flag for each leaf, or is null for no chunks.
  /// The call that completes the row count also checks the rest of the footer.
  std::optional<RowGroup> next_row_group(const std::vector<uint8_t>* wanted);
  /// Parses a row group again.
  RowGroup row_group_at(ByteRange metadata, const std::vector<uint8_t>& wanted);

  /// The bytes of a Parquet file with no data and this schema, whose footer lists the given row group or none.
  std::string standalone(const RowGroup* row_group) const;

 private:
  struct Scan {
    int64_t position = 0;
    int64_t row_groups_left = 0;
    int64_t rows = 0;
  };
  struct Tail {
    std::optional<std::string> arrow_schema;
    std::string writer;
  };

  void parse_head();
  RowGroup parse_row_group(Scan& scan, const std::vector<uint8_t>* wanted);
  /// Passes the remaining row groups, and parses what follows them.
  Tail finish(Scan& scan);
  std::optional<std::string> search_arrow_schema();

  ByteSource& file_;
  ThriftWindow window_;
  std::vector<SchemaElement> schema_;
  ByteRange schema_range_;
  std::optional<std::string> arrow_schema_;
  std::string writer_;
  int64_t rows_ = 0;
  Scan scan_;
  bool is_checked_ = false;
};

}  // namespace headrace::parquet
