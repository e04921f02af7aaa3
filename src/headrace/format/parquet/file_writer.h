#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/base/byte_sink.h"
#include "headrace/format/parquet/metadata.h"
#include "headrace/format/shard_writer.h"

namespace headrace::parquet {

/// A footer without its rows: what all the files of one schema share.
struct FooterFrame {
  /// From a file that has no row groups. A `writer` replaces the name of the library that made it.
  FooterFrame(Bytes empty_file, std::string_view writer);

  std::vector<SchemaElement> schema;
  /// The encoded fields before the row count, and after the row groups.
  std::string head;
  std::string tail;
};

/// The row group of a file that has just one, and no page index or Bloom filter.
EncodedBlock lift_row_group(const Buffer& file);

/// Row groups that are lifted from a library's files make the very file that it would have written of them all.
std::unique_ptr<ShardWriter> start_file(const FooterFrame& frame, ByteSink& sink);

}  // namespace headrace::parquet
