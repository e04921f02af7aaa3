#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "headrace/format/csv/dialect.h"
#include "headrace/format/record_format.h"

namespace headrace::csv {

/// One column's fields in a run, as they are stored. Each is followed by BufferPool::kSlack readable bytes.
struct Fields {
  size_t size() const { return first_marks.size(); }
  Bytes operator[](size_t row) const {
    const uint32_t* around = marks + first_marks[row];
    uint32_t start = around[0] + 1;
    if (is_padded && start < around[1] && text[start] == ' ') ++start;
    return {text + start, around[1] - start};
  }
  Bytes without_quotes(Bytes field) const {
    const bool is_quoted = has_quotes && field.size() > 1 && field[0] == '"';
    return is_quoted ? field.subspan(1, field.size() - 2) : field;
  }

  /// Calls `use` with each field's text, and whether quotes have been taken off it.
  template <class Use>
  [[gnu::always_inline]] void for_each(const Use& use) const {
    // A copy, which no store of the caller's can change.
    const Fields fields = *this;
    if (fields.is_padded) {
      for (size_t row = 0; row < fields.size(); ++row) {
        const Bytes inside = fields.without_quotes(fields[row]);
        use(inside, inside.size() < fields[row].size());
      }
      return;
    }
    const int quote = fields.has_quotes ? '"' : -1;
    for (const uint32_t first : fields.first_marks) {
      const uint32_t start = fields.marks[first] + 1;
      const size_t size = fields.marks[first + 1] - start;
      // Where strings are quoted and nulls are not, a branch would be unpredictable.
      const size_t quoted = static_cast<size_t>(fields.text[start] == quote) & static_cast<size_t>(size > 1);
      use(Bytes(fields.text + start + quoted, size - 2 * quoted), quoted != 0);
    }
  }

  const uint8_t* text = nullptr;
  const uint32_t* marks = nullptr;
  std::span<const uint32_t> first_marks;
  bool has_quotes = false;
  bool is_padded = false;
  /// In any column of the run.
  bool has_doubled_quotes = false;
};

/// Cuts records into fields, in runs that stay in the cache while their columns are read one after another.
class Splitter {
 public:
  /// Records that are broken or have another number of fields give no row, and are added to `bad`.
  Splitter(std::span<const Bytes> records, Dialect dialect, size_t columns, std::vector<BadRecord>& bad)
      : records_(records), dialect_(dialect), columns_(columns), bad_(&bad) {}

  /// False after the last run. A run may have no rows.
  bool next_run();

  Bytes run_text() const { return text_; }
  size_t rows() const { return first_marks_.size(); }
  size_t record_of(size_t row) const { return row_records_[row]; }
  Fields column(size_t place) const {
    return {text_.data(),        marks_.data() + place,           first_marks_,
            dialect_.has_quotes, dialect_.is_padded && place > 0, has_doubled_quotes_};
  }

 private:
  /// Returns whether the text is UTF-8 with sound quotes.
  bool find_marks();
  void find_rows(size_t first_record, bool is_sound);
  bool passes_checks(size_t record, bool fits);

  std::span<const Bytes> records_;
  Dialect dialect_;
  size_t columns_;
  std::vector<BadRecord>* bad_;
  size_t next_record_ = 0;

  Bytes text_;
  bool has_doubled_quotes_ = false;
  /// The offsets of the bytes between fields: first -1, and last the text's size.
  std::vector<uint32_t> marks_;
  size_t mark_count_ = 0;
  /// For each row, the mark before its first field, and its record.
  std::vector<uint32_t> first_marks_;
  std::vector<size_t> row_records_;
};

/// All the fields of one record, without quotes and the spaces around them. Throws if it is broken.
std::vector<std::string> split_record(Bytes record, Dialect dialect);

}  // namespace headrace::csv
