#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "headrace/dataset/dataset.h"

namespace headrace {

/// Random access, for many calls. Between them it keeps the metadata of some files and its place in one block, but no
/// descriptor, and nothing of a remote dataset. For one thread at a time, in the process that made it.
class RowReader {
 public:
  explicit RowReader(Dataset dataset);
  ~RowReader();
  RowReader(const RowReader&) = delete;
  RowReader& operator=(const RowReader&) = delete;

  /// The indices are in range, in any order, and may repeat.
  Batch take(std::span<const int64_t> indices, const Poll& poll = {});

 private:
  class OpenFiles;

  Dataset dataset_;
  bool is_remote_;
  std::unique_ptr<OpenFiles> files_;
};

}  // namespace headrace
