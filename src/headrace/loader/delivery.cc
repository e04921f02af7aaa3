#include "headrace/loader/delivery.h"

#include <algorithm>
#include <utility>

#include "headrace/base/counter.h"
#include "headrace/column/builder.h"

namespace headrace {
namespace {

// A check takes a microsecond or two, which is as long as a small batch does.
constexpr int64_t kNanosecondsBetweenChecks = 250'000;

// Validity and offsets are always copies.
bool lies_in(const Array& array, Bytes mapping) {
  const auto is_mapped = [mapping](const Buffer& buffer) {
    return reinterpret_cast<uintptr_t>(buffer.data()) - reinterpret_cast<uintptr_t>(mapping.data()) < mapping.size();
  };
  return is_mapped(array.values) || std::ranges::any_of(array.view_data, is_mapped) ||
         std::ranges::any_of(array.children, [&](const Array& child) { return lies_in(child, mapping); });
}

}  // namespace

io::MappedFiles files_behind(std::span<const Batch> batches, io::MappedFiles files) {
  files.keep_if([&](Bytes mapping) {
    return std::ranges::any_of(batches, [&](const Batch& batch) {
      return std::ranges::any_of(*batch.arrays, [&](const Array& array) { return lies_in(array, mapping); });
    });
  });
  return files;
}

void Delivery::note_files(io::MappedFiles files) { files_ = files_behind(parts_, std::move(files)); }

void Delivery::check_files() {
  if (files_.empty() || now_nanoseconds() < next_check_nanoseconds_) return;
  files_.check();
  next_check_nanoseconds_ = now_nanoseconds() + kNanosecondsBetweenChecks;
}

size_t Delivery::add_part(Batch part) {
  parts_.push_back(std::move(part));
  return parts_.size() - 1;
}

void Delivery::add_batches(size_t part, int64_t rows, int64_t batches, int64_t padding) {
  if (!cuts_.empty() && cuts_.back().part == part && cuts_.back().rows == rows && cuts_.back().padding == padding) {
    cuts_.back().batches += batches;
  } else if (batches > 0) {
    cuts_.push_back({part, rows, batches, padding});
  }
}

Batch Delivery::take() {
  Cut& cut = cuts_[next_cut_];
  Batch batch = parts_[cut.part];
  batch.real_rows = cut.rows;
  batch.rows = cut.rows + cut.padding;
  parts_[cut.part].first_row += batch.rows;
  if (--cut.batches == 0) ++next_cut_;
  return batch;
}

int64_t Delivery::bytes_taken() const {
  int64_t bytes = 0;
  for (const Batch& part : parts_) {
    for (const Array& array : *part.arrays) bytes += array.byte_size(0, part.first_row);
  }
  return bytes;
}

Delivery Delivery::remade(int64_t least_rows, BufferPool& pool, const Remake& remake) && {
  Delivery result;
  while (!is_empty()) {
    const Cut cut = cuts_[next_cut_];
    const int64_t batch_rows = cut.rows + cut.padding;
    if (batch_rows < least_rows) {
      const size_t part = result.add_part(remake(padded(take(), least_rows, pool), least_rows));
      result.add_batches(part, cut.rows, 1, least_rows - cut.rows);
      continue;
    }
    Batch& rows = parts_[cut.part];
    rows.rows = batch_rows * cut.batches;
    result.add_batches(result.add_part(remake(rows, batch_rows)), cut.rows, cut.batches, cut.padding);
    rows.first_row += rows.rows;
    ++next_cut_;
  }
  return result;
}

Batch padded(const Batch& batch, int64_t rows, BufferPool& pool) {
  const auto arrays = std::make_shared<std::vector<Array>>();
  for (const Field& field : batch.schema->fields) {
    const Array& source = (*batch.arrays)[arrays->size()];
    ArrayBuilder builder(field, pool);
    builder.expect(rows, field.shape.layout == Layout::Fixed ? 0 : source.byte_size(batch.first_row, batch.rows));
    builder.append(source, batch.first_row, batch.rows);
    builder.append_empty(rows - batch.rows);
    arrays->push_back(builder.finish());
  }
  return {batch.schema, arrays, 0, rows, batch.real_rows, batch.stream};
}

}  // namespace headrace
