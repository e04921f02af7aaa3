#include "headrace/format/csv/table.h"

#include <utility>

namespace headrace::csv {
namespace {

Error misfit_error(size_t fields, size_t columns) {
  return {ErrorKind::Corrupt,
          concat("it has ", fields, fields == 1 ? " field" : " fields", ", but the file has ", columns,
                 columns == 1 ? " column" : " columns"),
          "the first line names the columns: remove any title above it and notes below the rows, or give delimiter="};
}

}  // namespace

Fields Table::split(std::span<const Bytes> records, std::vector<size_t> wanted, BufferPool& pool,
                    std::vector<BadRecord>& bad) const {
  GrowingBuffer text(pool);
  int64_t size = 0;
  for (const Bytes record : records) size += std::ssize(record);
  text.plan(size);
  Fields fields;
  for (size_t index = 0; index < records.size(); ++index) {
    try {
      check_record(records[index], dialect);
      text.append(records[index].data(), std::ssize(records[index]));
      if (const uint8_t last = records[index].back(); last != '\n' && last != '\r') *text.extend(1) = '\n';
      fields.records.push_back(index);
    } catch (Error& error) {
      bad.push_back({.index = index, .error = std::move(error)});
    }
  }
  if (fields.records.empty()) return {.columns = std::vector<Array>(wanted.size())};

  // A record's fields are counted even if none is wanted.
  const size_t columns = wanted.size();
  if (wanted.empty()) wanted.push_back(0);
  SplitRecords split = splitter->split(text.bytes(), dialect, names.size(), wanted);
  for (const Misfit& misfit : split.misfits) {
    const size_t index = std::exchange(fields.records.at(misfit.record), SIZE_MAX);
    bad.push_back({.index = index, .error = misfit_error(misfit.fields, names.size())});
  }
  std::erase(fields.records, SIZE_MAX);
  if (split.columns[0].length != std::ssize(fields.records)) {
    fail(ErrorKind::Internal, fields.records.size(), " records were split into ", split.columns[0].length, " rows");
  }
  fields.columns = std::move(split.columns);
  fields.columns.resize(columns);
  for (Array& column : fields.columns) column.values = pool.copy(column.values.bytes());
  return fields;
}

}  // namespace headrace::csv
