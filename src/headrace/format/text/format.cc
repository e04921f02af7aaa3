#include "headrace/format/text/format.h"

#include "headrace/base/utf8.h"
#include "headrace/format/lines.h"
#include "headrace/format/record_format.h"

namespace headrace::plain_text {
namespace {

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
    std::vector<const uint8_t*> starts;
    std::vector<uint32_t> sizes;
    starts.reserve(records.size());
    sizes.reserve(records.size());
    for (size_t index = 0; index < records.size(); ++index) {
      const Bytes line = without_line_ending(records[index]);
      if (is_utf8(line)) {
        starts.push_back(line.data());
        sizes.push_back(static_cast<uint32_t>(line.size()));
      } else {
        bad.push_back({index, Error(ErrorKind::Corrupt,
                                    concat("it is not valid UTF-8 at byte ", valid_utf8_size(as_text(line)) + 1),
                                    "save the file as UTF-8, or pass over such lines with skip_bad")});
      }
    }
    ArrayBuilder builder(columns_.fields[0], pool);
    uint8_t* out = builder.extend_binary(sizes);
    for (size_t row = 0; row < sizes.size(); out += sizes[row++]) copy_bytes(out, starts[row], sizes[row]);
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
