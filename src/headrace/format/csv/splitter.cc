#include "headrace/format/csv/splitter.h"

#include <utility>

#include "headrace/base/utf8.h"
#include "headrace/format/csv/kernels.h"
#include "headrace/format/lines.h"

namespace headrace::csv {
namespace {

constexpr size_t kRunBytes = 32 * kKiB;

Error misfit_error(size_t fields, size_t columns) {
  return {ErrorKind::Corrupt,
          concat("it has ", fields, fields == 1 ? " field" : " fields", ", but the file has ", columns,
                 columns == 1 ? " column" : " columns"),
          "the first line names the columns: pass over a title with skip_lines= and notes with skip_bad=, or give "
          "delimiter="};
}

}  // namespace

bool Splitter::next_run() {
  if (next_record_ == records_.size()) return false;
  const size_t first = next_record_;
  next_record_ += count_adjacent(records_.subspan(first), kRunBytes);
  text_ = joined(records_.subspan(first, next_record_ - first));
  find_rows(first, find_marks());
  return true;
}

bool Splitter::find_marks() {
  MarkSearch search{.text = text_, .dialect = dialect_};
  mark_count_ = 1;
  // Only a long record with too many fields can have more marks.
  while (!search.is_done() && mark_count_ <= kRunBytes + columns_ + 2) {
    const size_t room = mark_count_ + search.room() + 1;
    if (marks_.size() < room) marks_.resize(room);
    mark_count_ = search.next_field_ends(marks_.data() + mark_count_) - marks_.data();
  }
  marks_[0] = UINT32_MAX;
  marks_[mark_count_++] = text_.size();
  has_doubled_quotes_ = search.has_doubled_quotes;
  return search.is_done() && search.is_inside == 0 && !search.has_text_after_quotes && is_utf8(text_);
}

void Splitter::find_rows(size_t first_record, bool is_sound) {
  first_marks_.resize(next_record_ - first_record);
  row_records_.resize(next_record_ - first_record);
  size_t rows = 0;
  size_t mark = 0;
  for (size_t index = first_record; index < next_record_; ++index) {
    const Bytes record = records_[index];
    const size_t start = record.data() - text_.data();
    const size_t size = without_ending(record).size();
    const bool fits = mark + columns_ < mark_count_ && marks_[mark + columns_] == start + size;
    if ((is_sound && fits) || passes_checks(index, fits)) [[likely]] {
      first_marks_[rows] = mark;
      row_records_[rows++] = index;
      mark += columns_ + static_cast<size_t>(record.size() - size == 2);
    } else {
      while (mark + 1 < mark_count_ && marks_[mark + 1] < start + record.size()) ++mark;
    }
  }
  first_marks_.resize(rows);
}

[[gnu::noinline]] bool Splitter::passes_checks(size_t record, bool fits) {
  try {
    check_record(records_[record], dialect_);
    if (!fits) throw misfit_error(count_fields(records_[record], dialect_), columns_);
    return true;
  } catch (Error& error) {
    bad_->push_back({.index = record, .error = std::move(error)});
    return false;
  }
}

std::vector<std::string> split_record(Bytes record, Dialect dialect) {
  std::vector<std::string> texts(count_fields(record, dialect));
  std::vector<BadRecord> bad;
  Splitter splitter({&record, 1}, dialect, texts.size(), bad);
  splitter.next_run();
  if (!bad.empty()) throw std::move(bad[0].error);
  for (size_t place = 0; place < texts.size(); ++place) {
    const Fields fields = splitter.column(place);
    const Bytes inside = fields.without_quotes(fields[0]);
    std::string& text = texts[place] = as_text(inside);
    if (inside.size() < fields[0].size()) {
      text.resize(text.size() + BufferPool::kSlack);
      auto* out = reinterpret_cast<uint8_t*>(text.data());
      text.resize(copy_undoubled(inside, out) - out);
    }
    text.erase(text.find_last_not_of(' ') + 1).erase(0, text.find_first_not_of(' '));
  }
  return texts;
}

}  // namespace headrace::csv
