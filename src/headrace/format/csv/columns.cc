#include "headrace/format/csv/columns.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "headrace/format/csv/kernels.h"

namespace headrace::csv {

const std::vector<size_t>& ColumnFiller::append(const Fields& fields, literal::Column& column) {
  misfits_.clear();
  if (column.field().shape.layout == Layout::Binary) {
    append_strings(fields, column);
  } else if (column.type() == literal::Type::Bool) {
    short_values_.read_bools(fields);
    append_short_values(fields, column);
  } else if (column.type() == literal::Type::Double && reading_.notation != Notation::Doubtful) {
    short_values_.read_decimals(fields, decimal_mark(reading_.notation));
    append_short_values(fields, column);
  } else if (column.integer_limit() > 0) {
    short_values_.read_integers(fields, column.integer_limit());
    append_short_values(fields, column);
  } else {
    for (size_t row = 0; row < fields.size(); ++row) append_one(fields, row, column);
  }
  return misfits_;
}

void ColumnFiller::append_strings(const Fields& fields, literal::Column& column) {
  constexpr size_t kShortBytes = 16;
  size_t most = 0;
  for (const uint32_t first : fields.first_marks) most += fields.marks[first + 1] - fields.marks[first] - 1;
  GrowingBuffer& bytes = column.bytes();
  uint8_t* out = bytes.extend(static_cast<int64_t>(most));
  uint8_t* ends = column.make_room(std::ssize(fields));
  is_valid_.resize(fields.size());
  uint8_t* is_valid = is_valid_.data();
  fields.for_each([&, start = bytes.data(), width = column.width(), has_doubled = fields.has_doubled_quotes](
                      Bytes text, bool is_quoted) {
    if (has_doubled && is_quoted) {
      out = copy_undoubled(text, out);
    } else {
      std::memcpy(out, text.data(), kShortBytes);
      if (text.size() > kShortBytes) std::memcpy(out, text.data(), text.size());
      out += text.size();
    }
    store<int64_t>(ends, out - start);
    ends += width;
    *is_valid++ = static_cast<uint8_t>(text.size() + static_cast<size_t>(is_quoted) > 0);
  });
  bytes.truncate(out - bytes.data());
  column.keep_rows(is_valid_);
  if (column.field().nullable) return;
  for (size_t row = 0; row < fields.size(); ++row) {
    if (is_valid_[row] == 0) misfits_.push_back(row);
  }
}

void ColumnFiller::append_short_values(const Fields& fields, literal::Column& column) {
  const Bytes outcomes = short_values_.outcomes();
  const int64_t width = column.width();
  const auto find_other = [&](size_t from) -> size_t {
    if (outcomes[from] == ShortValues::kOther) return from;
    if (column.field().nullable)
      return std::min(as_text(outcomes).find(char{ShortValues::kOther}, from), outcomes.size());
    return std::min(as_text(outcomes).find_first_not_of(char{ShortValues::kRead}, from), outcomes.size());
  };
  for (size_t row = 0; row < outcomes.size(); ++row) {
    if (const size_t other = find_other(row); other > row) {
      const std::span values(short_values_.values() + row, other - row);
      uint8_t* out = column.make_room(std::ssize(values));
      if (width == sizeof(uint64_t)) {
        std::memcpy(out, values.data(), values.size_bytes());
      } else {
        for (const uint64_t value : values) store(std::exchange(out, out + width), value);
      }
      column.keep_rows(outcomes.subspan(std::exchange(row, other), values.size()));
    }
    if (row < outcomes.size()) append_one(fields, row, column);
  }
}

void ColumnFiller::append_one(const Fields& fields, size_t row, literal::Column& column) {
  const Bytes field = fields[row];
  if (!field.empty() && append_field(fields.without_quotes(field), reading_, column)) return;
  if (!field.empty() || !column.field().nullable) misfits_.push_back(row);
  column.append_null();
}

}  // namespace headrace::csv
