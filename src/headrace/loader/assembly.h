#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "headrace/loader/chunk_rows.h"

namespace headrace {

/// One array for each column, put together from runs of rows of chunks.
class Collage {
 public:
  explicit Collage(std::shared_ptr<const Schema> schema)
      : schema_(std::move(schema)), arrays_(std::make_shared<std::vector<Array>>(schema_->fields.size())) {}

  /// Nothing is read of the chunk yet. Its rows are added in rising order, and go nowhere else.
  /// Returns the chunk's number here, which the caller passes with its further runs.
  uint32_t add_chunk(std::shared_ptr<const ChunkRows> chunk, int64_t first_row);
  void add_run(uint32_t chunk, int64_t first_row, int64_t rows);

  /// The result, whose columns are yet to be filled.
  Batch batch() const { return {schema_, arrays_}; }
  size_t count_columns() const { return arrays_->size(); }
  /// Different columns may be filled at the same time.
  void fill(size_t column, BufferPool& pool);

 private:
  struct Source {
    std::shared_ptr<const ChunkRows> chunk;
    Rows rows;
  };
  struct Run {
    uint32_t source = 0;
    /// Within the source's rows.
    uint32_t start = 0;
    uint32_t rows = 0;
  };

  void list_places();

  std::shared_ptr<const Schema> schema_;
  std::shared_ptr<std::vector<Array>> arrays_;
  std::vector<Source> sources_;
  std::vector<Run> runs_;
  int64_t rows_ = 0;
  std::once_flag has_places_;
  /// Each row's place among all the sources' rows.
  std::vector<uint32_t> places_;
};

/// Fills a delivery's collages.
class Assembly final : public Work {
 public:
  Assembly(const LoaderContext& context, std::vector<std::unique_ptr<Collage>> collages, int64_t bytes);

  size_t count_tasks() const override { return tasks_; }
  void run(size_t task) override;

 private:
  const LoaderContext& context_;
  std::vector<std::unique_ptr<Collage>> collages_;
  size_t tasks_ = 1;
};

}  // namespace headrace
