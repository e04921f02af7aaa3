#include "headrace/job/record_joiner.h"

#include <algorithm>
#include <string_view>

#include "headrace/base/error.h"
#include "headrace/format/jsonl/printer.h"

namespace headrace {

void RecordJoiner::add(Bytes record) {
  joined_.append(record.data(), std::ssize(record));
  if (has_lines_ && !as_text(record).ends_with('\n')) *joined_.extend(1) = '\n';
}

void RecordJoiner::add_chosen(std::span<const Bytes> records, std::span<const bool> is_chosen) {
  for (size_t i = 0; i < records.size(); ++i) {
    if (is_chosen[i]) add(records[i]);
  }
}

void RecordJoiner::add_with_fields(std::span<const Bytes> records, std::span<const bool> is_chosen, const Field& field,
                                   const Array& additions) {
  const jsonl::Printer printer(field, additions, pool_);
  int64_t row = 0;
  for (size_t i = 0; i < records.size(); ++i) {
    if (!is_chosen[i]) continue;
    const size_t closing = as_text(records[i]).rfind('}');
    if (closing == std::string_view::npos) corrupt("a line is no longer a JSON object");
    const Bytes members = records[i].first(closing);
    joined_.append(members.data(), std::ssize(members));
    const int64_t opening = joined_.size();
    printer.append(row++, joined_);
    joined_.data()[opening] = std::ranges::find(members, '"') == members.end() ? ' ' : ',';
    add(records[i].subspan(closing + 1));
  }
}

EncodedBlock RecordJoiner::take() {
  if (joined_.size() == 0) return {};
  EncodedBlock block{.pieces = {joined_.finish()}};
  joined_.plan(kMiB + kMiB / 4);
  return block;
}

}  // namespace headrace
