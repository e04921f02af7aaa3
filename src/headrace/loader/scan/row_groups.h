#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "headrace/loader/scan/scattered_column.h"
#include "headrace/loader/scan/window_reader.h"
#include "headrace/token/packer.h"

namespace headrace {

/// Rows that are ready to go into batches, perhaps none. Reading can start again at any group.
struct RowGroup {
  ReadMark start;
  int64_t rows = 0;
  /// What each counts against the stream's weight.
  int64_t row_cost = 0;
  bool ends_round = false;

  /// Rows as they were read: the stream's columns of a batch.
  std::vector<Array> columns;
  /// Whether batches may be cut from them.
  bool owns_columns = false;
  /// Empty, or for each column what stands in its place, if anything.
  std::vector<std::shared_ptr<const ScatteredColumn>> scattered;
  /// If some of them are views of its mapping.
  io::MappedFile* viewed_file = nullptr;
  int64_t row_bytes = 0;
  /// In place of `columns`, for rows so large that they go from the shuffled window straight into batches.
  std::shared_ptr<const RowWindow> window;
  /// Or else packed rows, and the ids that they point to.
  PackedRows packed;
  std::vector<std::shared_ptr<const Documents>> documents;
};

/// One lane's groups of one stream. An error comes in its turn, and is the last.
class GroupSource {
 public:
  virtual ~GroupSource() = default;
  virtual std::shared_ptr<const RowGroup> next() = 0;
};

/// Each window is a group.
std::unique_ptr<GroupSource> plain_groups(Crew& crew, ShareKey key, const ReadMark& start);
std::unique_ptr<GroupSource> packed_groups(Crew& crew, ShareKey key, const ReadMark& start, const PackSettings& pack);

}  // namespace headrace
