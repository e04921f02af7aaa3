#include "headrace/format/jsonl/format.h"

#include <algorithm>

#include "headrace/format/jsonl/decoder.h"
#include "headrace/format/jsonl/learner.h"
#include "headrace/format/lines.h"
#include "headrace/format/record_format.h"

namespace headrace::jsonl {
namespace {

bool is_blank(Bytes line) {
  return line[0] != '{' && as_text(line).find_first_not_of(" \t\r\n") == std::string_view::npos;
}

// Every line of such a file is bad, so it must not be left to skip_bad.
void refuse_other_json(std::string_view head) {
  const size_t first = head.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return;
  if (head[first] == '[') {
    throw Error(ErrorKind::Unsupported, "it holds a JSON array, not one object on each line",
                "`jq -c '.[]'` turns an array of objects into JSONL");
  }
  const size_t second = head.find_first_not_of(" \t\r", first + 1);
  if (head[first] == '{' && second != std::string_view::npos && head[second] == '\n') {
    throw Error(ErrorKind::Unsupported, "it holds pretty-printed JSON, not one object on each line",
                "`jq -c .` writes each object on one line");
  }
}

class Lines final : public RecordFormat {
 public:
  explicit Lines(const FormatOptions& options) : is_schema_given_(options.schema.has_value()) {}

  bool has_lines() const override { return true; }

  FileStart read_start(Bytes head) const override {
    const int64_t mark = byte_order_mark_size(head);
    refuse_lone_returns(head);
    refuse_other_json(as_text(head.subspan(mark)));
    return {.skipped_bytes = mark};
  }

  int64_t frame(Bytes bytes, bool is_end, std::vector<Bytes>& records) const override {
    const auto known = std::ssize(records);
    const int64_t size = frame_lines(bytes, is_end, records);
    // Files that are joined with `cat` keep their marks.
    for (Bytes& line : std::span(records).subspan(known)) {
      if (line.size() > kUtf8Mark.size() && as_text(line).starts_with(kUtf8Mark)) line = line.subspan(kUtf8Mark.size());
    }
    records.erase(std::remove_if(records.begin() + known, records.end(), is_blank), records.end());
    return size;
  }

  std::unique_ptr<SchemaLearner> start_learning() const override { return make_learner(); }

  std::unique_ptr<RecordDecoder> make_decoder(const Schema& columns, bool is_every_column) const override {
    return jsonl::make_decoder(columns, {.is_every_column = is_every_column, .is_learned = !is_schema_given_});
  }

 private:
  bool is_schema_given_;
};

}  // namespace

std::shared_ptr<const Format> make_format() {
  return std::make_shared<const RecordFileFormat>(
      "jsonl", std::vector<std::string_view>{".jsonl", ".ndjson", ".json"},
      [](const FormatOptions& options) { return std::make_shared<Lines>(options); });
}

}  // namespace headrace::jsonl
