#include "headrace/loader/scan/draft.h"

#include <algorithm>

#include "headrace/column/builder.h"
#include "headrace/io/mapped_file.h"
#include "headrace/token/layouts.h"

namespace headrace {
namespace {

constexpr int64_t kPackedBytesPerToken = 16;

std::vector<PackedRow> packed_rows(std::span<const GroupRun> runs) {
  std::vector<PackedRow> rows;
  for (const GroupRun& run : runs) {
    for (int64_t i = 0; i < run.rows; ++i)
      rows.push_back(run.group ? run.group->packed.row(run.first + i) : PackedRow());
  }
  return rows;
}

bool follows(const GroupRun& run, const GroupRun& earlier) {
  return run.group == earlier.group && run.first == earlier.first + earlier.rows;
}

const ScatteredColumn* scattered_column(const GroupRun& run, size_t column) {
  return run.group && !run.group->scattered.empty() ? run.group->scattered[column].get() : nullptr;
}

/// Calls `action(array, first, rows)` for each stretch of the run that lies together.
template <class Action>
void for_each_stretch(const GroupRun& run, const ScanStream& stream, size_t column, const Action& action) {
  const RowWindow* window = run.group->window.get();
  if (window == nullptr) {
    action(run.group->columns[column], run.first, run.rows);
    return;
  }
  for (const auto& place : std::span(window->order).subspan(run.first, run.rows)) {
    const Batch& part = window->parts[place.part]->rows;
    action((*part.arrays)[stream.columns[column]], part.first_row + place.row, 1);
  }
}

io::MappedFiles files_viewed_by(std::span<const GroupRun> runs) {
  io::MappedFiles files;
  for (const GroupRun& run : runs) {
    if (!run.group) continue;
    if (run.group->viewed_file != nullptr) files.add(*run.group->viewed_file);
    const RowWindow* window = run.group->window.get();
    if (window == nullptr) continue;
    for (const auto& place : std::span(window->order).subspan(run.first, run.rows)) {
      if (io::MappedFile* file = window->parts[place.part]->viewed_file) files.add(*file);
    }
  }
  return files;
}

}  // namespace

void Draft::add_step(std::span<const std::vector<GroupRun>> lanes) {
  const Slots own = plan_->seat.slots;
  const int64_t batch_size = plan_->settings.batch_size;
  std::vector<GroupRun> batch;
  int64_t batch_end = own.begin + batch_size;
  const auto finish_batches_until = [&](int64_t slot) {
    for (; batch_end <= slot; batch_end += batch_size) {
      add_batch(batch);
      batch.clear();
    }
  };
  for (int64_t lane = 0; lane < std::ssize(lanes); ++lane) {
    int64_t start = (plan_->seat.first_lane + lane) * plan_->order.lane_slots();
    for (const GroupRun& run : lanes[lane]) {
      const int64_t end = std::min(start + run.rows, own.end);
      for (int64_t slot = std::max(start, own.begin); slot < end; slot = batch_end) {
        finish_batches_until(slot);
        batch.push_back({run.group, run.stream, run.first + slot - start, std::min(end, batch_end) - slot});
      }
      start += run.rows;
    }
  }
  finish_batches_until(own.end);
}

size_t Draft::find_part(size_t stream, std::span<const GroupRun> batch, int64_t padding) {
  const bool is_in_place = batch.size() == 1 && padding == 0 && batch[0].group->owns_columns;
  const auto fits = [&](const Part& part) {
    return part.stream == stream && part.is_in_place == is_in_place &&
           (!is_in_place || follows(batch[0], part.runs[0]));
  };
  // The latest is the likeliest.
  if (const auto found = std::ranges::find_if(parts_.rbegin(), parts_.rend(), fits); found != parts_.rend()) {
    return parts_.rend() - found - 1;
  }
  parts_.push_back({.stream = stream, .is_in_place = is_in_place});
  return parts_.size() - 1;
}

void Draft::add_batch(std::span<GroupRun> runs) {
  int64_t rows = 0;
  for (const GroupRun& run : runs) rows += run.rows;
  const int64_t padding = std::max<int64_t>(plan_->settings.least_batch_rows() - rows, 0);
  const size_t index = find_part(has_pure_batches() && !runs.empty() ? runs[0].stream : 0, runs, padding);
  Part* part = &parts_[index];
  const std::optional<PackSettings>& pack = plan_->settings.pack;
  for (GroupRun& run : runs) {
    bytes_ += run.rows * (pack ? pack->row_length * kPackedBytesPerToken : run.group->row_bytes);
    if (!part->runs.empty() && follows(run, part->runs.back())) {
      part->runs.back().rows += run.rows;
    } else {
      part->runs.push_back(std::move(run));
    }
  }
  if (padding > 0) part->runs.push_back({.rows = padding});
  part->rows += rows + padding;
  cuts_.push_back({index, rows, padding});
}

std::vector<Array> Draft::copy_rows(const Part& part, BufferPool& pool) const {
  std::vector<Array> arrays;
  for (const Field& field : plan_->streams[part.stream].schema->fields) {
    const size_t column = arrays.size();
    int64_t variable_bytes = 0;
    for (const GroupRun& run : field.shape.layout == Layout::Fixed ? std::span<const GroupRun>() : part.runs) {
      if (const ScatteredColumn* scattered = scattered_column(run, column)) {
        variable_bytes += scattered->byte_size(run.first, run.rows);
      } else if (run.group) {
        for_each_stretch(run, plan_->streams[run.stream], column, [&](const Array& array, int64_t first, int64_t rows) {
          variable_bytes += array.byte_size(first, rows);
        });
      }
    }
    ArrayBuilder builder(field, pool);
    builder.expect(part.rows, variable_bytes);
    for (const GroupRun& run : part.runs) {
      if (const ScatteredColumn* scattered = scattered_column(run, column)) {
        scattered->append_to(builder, run.first, run.rows);
      } else if (run.group) {
        for_each_stretch(run, plan_->streams[run.stream], column,
                         [&](const Array& array, int64_t first, int64_t rows) { builder.append(array, first, rows); });
      } else {
        builder.append_empty(run.rows);
      }
    }
    arrays.push_back(builder.finish());
  }
  return arrays;
}

std::vector<int64_t> Draft::count_tokens(std::span<const std::vector<PackedRow>> parts) const {
  std::vector<int64_t> tokens;
  std::vector<int64_t> next_rows(parts.size());
  for (const Cut& cut : cuts_) {
    int64_t& total = tokens.emplace_back();
    for (const PackedRow row : std::span(parts[cut.part]).subspan(next_rows[cut.part], cut.rows)) {
      for (const DocumentPart& segment : row) total += segment.size;
    }
    next_rows[cut.part] += cut.rows + cut.padding;
  }
  return tokens;
}

ScanDelivery Draft::assemble(BufferPool& pool) const {
  const std::optional<PackSettings>& pack = plan_->settings.pack;
  ScanDelivery result;
  std::vector<std::vector<PackedRow>> packed;
  for (const Part& part : parts_) {
    const ScanStream& stream = plan_->streams[part.stream];
    std::vector<Array> arrays;
    if (pack) {
      arrays = lay_out(*pack, packed.emplace_back(packed_rows(part.runs)), pool);
    } else if (part.is_in_place) {
      for (const Array& column : part.runs[0].group->columns)
        arrays.push_back(column.slice(part.runs[0].first, part.rows));
    } else {
      io::read_in_place([&] { arrays = copy_rows(part, pool); }, files_viewed_by(part.runs));
    }
    result.delivery.add_part({.schema = stream.schema,
                              .arrays = std::make_shared<const std::vector<Array>>(std::move(arrays)),
                              .stream = has_pure_batches() ? stream.name : nullptr});
  }
  for (const Cut& cut : cuts_) result.delivery.add_batches(cut.part, cut.rows, 1, cut.padding);
  if (pack) result.tokens = count_tokens(packed);
  return result;
}

}  // namespace headrace
