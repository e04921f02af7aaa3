#include "headrace/job/table_digest.h"

#include <functional>

#include "headrace/base/error.h"
#include "headrace/base/hash.h"

namespace headrace {

void TableDigest::add_rows(std::span<const Field> fields, std::span<const Array> arrays, int64_t start, int64_t count,
                           ThreadTeam* team) {
  if (count == 0) return;
  const std::scoped_lock lock(mutex_);
  if (rows_ == 0) columns_.resize(fields.size());
  if (fields.size() != columns_.size()) {
    fail(ErrorKind::Usage, "this data has ", fields.size(), " columns, but the digest has ", columns_.size());
  }
  const auto add_column = [&](size_t i) { columns_[i].update(fields[i], arrays[i], start, count); };
  if (team != nullptr) {
    team->run(fields.size(), std::cref(add_column));
  } else {
    for (size_t i = 0; i < fields.size(); ++i) add_column(i);
  }
  rows_ += count;
}

void TableDigest::add(const Batch& batch, ThreadTeam* team) {
  add_rows(batch.schema->fields, *batch.arrays, batch.first_row, batch.rows, team);
}

void TableDigest::add(const Field& field, const Array& array) {
  if (field.shape.layout != Layout::Struct) {
    add_rows({&field, 1}, {&array, 1}, 0, array.length);
    return;
  }
  if (array.count_nulls(0, array.length) > 0) {
    throw Error(ErrorKind::Usage, "a struct array is read as a table, which has no null rows",
                "make it a table's column");
  }
  add_rows(field.children, array.children, array.offset, array.length);
}

void TableDigest::add(Bytes bytes) {
  const std::scoped_lock lock(mutex_);
  raw_.update(bytes);
}

uint64_t TableDigest::value() const {
  const std::scoped_lock lock(mutex_);
  uint64_t hash = hash_combine(rows_, raw_.value());
  for (const ColumnDigest& column : columns_) hash = hash_combine(hash, column.value());
  return hash;
}

int64_t TableDigest::rows() const {
  const std::scoped_lock lock(mutex_);
  return rows_;
}

int64_t TableDigest::bytes() const {
  const std::scoped_lock lock(mutex_);
  int64_t total = raw_.bytes();
  for (const ColumnDigest& column : columns_) total += column.bytes();
  return total;
}

}  // namespace headrace
