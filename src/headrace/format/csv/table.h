#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "headrace/format/csv/splitter.h"
#include "headrace/format/record_format.h"

namespace headrace::csv {

/// The fields of some records, as text.
struct Fields {
  /// Their bytes are followed by BufferPool::kSlack readable ones.
  std::vector<Array> columns;
  /// The record that each row comes from.
  std::vector<size_t> records;
};

/// How one file's records are laid out.
struct Table {
  /// Adds the records that are broken to `bad`, in no order.
  Fields split(std::span<const Bytes> records, std::vector<size_t> wanted, BufferPool& pool,
               std::vector<BadRecord>& bad) const;

  std::shared_ptr<const Splitter> splitter;
  Dialect dialect;
  std::vector<std::string> names;
};

}  // namespace headrace::csv
