#include "headrace/job/record_copier.h"

#include <string_view>

#include "headrace/base/error.h"
#include "headrace/format/jsonl/printer.h"

namespace headrace {

RecordCopier::RecordCopier(RecordFiles& files, ByteSink& sink, Bytes header, bool has_lines)
    : files_(files), writer_(files.start(sink)), has_lines_(has_lines) {
  if (header.empty()) return;
  add(header);
  end_record();
  write_joined();
}

void RecordCopier::add(Bytes bytes) { joined_.append(bytes.data(), std::ssize(bytes)); }

void RecordCopier::end_record() {
  if (has_lines_ && !as_text(joined_.bytes()).ends_with('\n')) add(as_bytes("\n"));
}

void RecordCopier::copy(std::span<const Bytes> records, std::span<const bool> is_chosen) {
  for (size_t i = 0; i < records.size(); ++i) {
    if (!is_chosen[i]) continue;
    add(records[i]);
    end_record();
  }
  write_joined();
}

void RecordCopier::copy_with_fields(std::span<const Bytes> records, std::span<const bool> is_chosen, const Field& field,
                                    const Array& additions) {
  const jsonl::Printer printer(field, additions, pool_);
  int64_t row = 0;
  for (size_t i = 0; i < records.size(); ++i) {
    if (!is_chosen[i]) continue;
    const std::string_view line = as_text(records[i]);
    const size_t closing = line.rfind('}');
    if (closing == std::string_view::npos) corrupt("a line is no longer a JSON object");
    add(records[i].first(closing));
    const int64_t opening = joined_.size();
    printer.append(row++, joined_);
    joined_.data()[opening] = line.find('"') == std::string_view::npos ? ' ' : ',';
    add(records[i].subspan(closing + 1));
    end_record();
  }
  write_joined();
}

void RecordCopier::write_joined() {
  if (joined_.size() == 0) return;
  writer_->append(files_.compress({.pieces = {joined_.finish()}}));
  joined_.plan(2 * kMiB);
}

void RecordCopier::finish() { writer_->finish(); }

}  // namespace headrace
