#include "headrace/format/text/format.h"

#include "headrace/base/utf8.h"
#include "headrace/format/lines.h"
#include "headrace/format/record_format.h"

namespace headrace::plain_text {
namespace {

constexpr size_t kRunBytes = 16 * kKiB;

/// `sizes` is scratch space.
void append_lines(std::span<const Bytes> lines, std::vector<uint32_t>& sizes, ArrayBuilder& builder) {
  constexpr size_t kStep = BufferPool::kSlack;
  sizes.resize(lines.size());
  for (size_t row = 0; row < lines.size(); ++row) sizes[row] = without_line_ending(lines[row]).size();
  uint8_t* out = builder.extend_binary(sizes);
  for (size_t row = 0; row < lines.size(); out += sizes[row++]) {
    // Both sides have slack, and memcpy would choose among more ways, each time unpredictably.
    const uint8_t* from = lines[row].data();
    const size_t size = sizes[row];
    std::memcpy(out, from, kStep);
    for (size_t done = kStep; done < size; done += kStep) std::memcpy(out + done, from + done, kStep);
  }
}

Error invalid_line(Bytes line) {
  return {ErrorKind::Corrupt, concat("it is not valid UTF-8 at byte ", valid_utf8_size(as_text(line)) + 1),
          "save the file as UTF-8, or pass over such lines with skip_bad"};
}

class TextLearner final : public SchemaLearner {
 public:
  void learn(std::span<const Bytes> /*records*/) override {}
  void merge(const SchemaLearner& /*later*/) override {}
  Schema schema() const override { return {.fields = {Field("text", "u")}}; }
};

class TextDecoder final : public RecordDecoder {
 public:
  explicit TextDecoder(Schema columns) : columns_(std::move(columns)) {
    if (columns_.fields.size() > 1 || (!columns_.fields.empty() && !is_text(columns_.fields[0]))) {
      fail(ErrorKind::Usage, "plain text has one column, of strings");
    }
  }

  std::vector<Array> decode(std::span<const Bytes> records, BufferPool& pool,
                            std::vector<BadRecord>& bad) const override {
    if (columns_.fields.empty()) return {};
    size_t bytes = 0;
    for (const Bytes record : records) bytes += record.size();
    ArrayBuilder builder(columns_.fields[0], pool);
    builder.expect(std::ssize(records), static_cast<int64_t>(bytes));
    std::vector<uint32_t> sizes;
    for (size_t first = 0; first < records.size();) {
      const std::span run = records.subspan(first, count_adjacent(records.subspan(first), kRunBytes));
      // No character spans a line feed, so the lines are valid if their run is.
      if (is_utf8(joined(run))) {
        append_lines(run, sizes, builder);
      } else {
        for (size_t index = first; index < first + run.size(); ++index) {
          if (is_utf8(records[index])) {
            append_lines(records.subspan(index, 1), sizes, builder);
          } else {
            bad.push_back({index, invalid_line(records[index])});
          }
        }
      }
      first += run.size();
    }
    return {builder.finish()};
  }

 private:
  Schema columns_;
};

class TextRecords final : public RecordFormat {
 public:
  bool has_lines() const override { return true; }
  bool has_fixed_schema() const override { return true; }
  FileStart read_start(Bytes head) const override {
    const int64_t mark = byte_order_mark_size(head);
    refuse_lone_returns(head);
    return {.skipped_bytes = mark};
  }

  int64_t frame(Bytes bytes, bool is_end, std::vector<Bytes>& records) const override {
    return frame_lines(bytes, is_end, records);
  }

  std::unique_ptr<SchemaLearner> start_learning() const override { return std::make_unique<TextLearner>(); }
  std::unique_ptr<RecordDecoder> make_decoder(const Schema& columns, bool /*is_every_column*/) const override {
    return std::make_unique<TextDecoder>(columns);
  }
};

}  // namespace

std::shared_ptr<const Format> make_format() {
  return std::make_shared<const RecordFileFormat>("text", std::vector<std::string_view>{".txt", ".text"},
                                                  [](const FormatOptions&) { return std::make_shared<TextRecords>(); });
}

}  // namespace headrace::plain_text
