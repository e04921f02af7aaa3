#include "headrace/loader/assembly.h"

#include <algorithm>

namespace headrace {
namespace {

// Below this it is faster to copy the sources together and gather from them than to append each run.
constexpr int64_t kLeastRunBytes = 256;
constexpr int64_t kCopyTaskBytes = 512 * kKiB;

}  // namespace

uint32_t Collage::add_chunk(std::shared_ptr<const ChunkRows> chunk, int64_t first_row) {
  sources_.push_back({std::move(chunk), {first_row, 0}});
  return static_cast<uint32_t>(sources_.size() - 1);
}

void Collage::add_run(uint32_t chunk, int64_t first_row, int64_t rows) {
  Rows& held = sources_[chunk].rows;
  if (!runs_.empty() && runs_.back().source == chunk && held.end() == first_row) {
    runs_.back().rows += rows;
  } else {
    runs_.push_back({chunk, static_cast<uint32_t>(first_row - held.first), static_cast<uint32_t>(rows)});
  }
  held.count = first_row + rows - held.first;
  rows_ += rows;
}

void Collage::list_places() {
  std::vector<uint32_t> starts{0};
  for (const Source& source : sources_) starts.push_back(starts.back() + source.rows.count);
  places_.reserve(rows_);
  for (const Run& run : runs_) {
    for (uint32_t row = 0; row < run.rows; ++row) places_.push_back(starts[run.source] + run.start + row);
  }
}

void Collage::fill(size_t column, BufferPool& pool) {
  int64_t source_rows = 0;
  int64_t source_bytes = 0;
  for (const Source& source : sources_) {
    source_rows += source.rows.count;
    source_bytes += source.chunk->byte_size(column, source.rows);
  }
  const Field& field = schema_->fields[column];
  const int64_t variable_bytes = field.shape.layout == Layout::Fixed ? 0 : source_bytes;
  ArrayBuilder builder(field, pool);
  if (runs_.size() == sources_.size() || source_bytes >= kLeastRunBytes * std::ssize(runs_)) {
    builder.expect(rows_, variable_bytes);
    for (const Run& run : runs_) {
      const Source& source = sources_[run.source];
      source.chunk->append(column, {source.rows.first + run.start, run.rows}, builder);
    }
  } else {
    builder.expect(source_rows, variable_bytes);
    for (const Source& source : sources_) source.chunk->append(column, source.rows, builder);
    const Array together = builder.finish();
    std::call_once(has_places_, [this] { list_places(); });
    builder.expect(rows_, variable_bytes);
    builder.gather(together, places_);
  }
  (*arrays_)[column] = builder.finish();
}

Assembly::Assembly(const LoaderContext& context, std::vector<std::unique_ptr<Collage>> collages, int64_t bytes)
    : context_(context), collages_(std::move(collages)) {
  int64_t columns = 0;
  for (const auto& collage : collages_) columns += static_cast<int64_t>(collage->count_columns());
  tasks_ = std::max<int64_t>(std::min({bytes / kCopyTaskBytes, columns, int64_t{2} * context.sizing.threads}), 1);
}

void Assembly::run(size_t task) {
  const ScopedTimer timer(context_.counters->shuffle);
  size_t turn = 0;
  for (const auto& collage : collages_) {
    for (size_t column = 0; column < collage->count_columns(); ++column) {
      if (turn++ % tasks_ == task) collage->fill(column, *context_.pool);
    }
  }
}

}  // namespace headrace
