#include "headrace/format/csv/decoder.h"

#include <algorithm>
#include <map>
#include <utility>

#include "headrace/format/csv/values.h"
#include "headrace/format/literal/excerpt.h"

namespace headrace::csv {
namespace {

/// The first cause that makes each row bad.
using Failures = std::map<int64_t, Error>;

std::vector<size_t> find_columns(const Table& table, const Schema& columns, bool is_every_column) {
  constexpr const char* kHint = "choose the columns that all files have with columns=";
  // An empty file has no header to compare.
  if (table.names.empty()) return std::vector<size_t>(columns.fields.size());
  std::map<std::string_view, size_t> unused;
  for (size_t place = 0; place < table.names.size(); ++place) unused.emplace(table.names[place], place);
  std::vector<size_t> places;
  for (const Field& field : columns.fields) {
    if (!field.children.empty() || !literal::can_be_written_out(field)) {
      fail(ErrorKind::Unsupported, "column '", field.name, "': CSV cannot be read as ", describe_type(field));
    }
    const auto entry = unused.extract(field.name);
    if (!entry) throw Error(ErrorKind::Usage, concat("its header has no column '", field.name, "'"), kHint);
    places.push_back(entry.mapped());
  }
  if (is_every_column && !unused.empty()) {
    throw Error(ErrorKind::Usage,
                concat("its header has the column '", unused.begin()->first, "', unlike other files'"), kHint);
  }
  return places;
}

class Decoder final : public RecordDecoder {
 public:
  Decoder(Table table, const Schema& columns, literal::Strictness strictness)
      : table_(std::move(table)),
        fields_(columns.fields),
        places_(find_columns(table_, columns, strictness.is_every_column)),
        is_learned_(strictness.is_learned) {}

  std::vector<Array> decode(std::span<const Bytes> records, BufferPool& pool,
                            std::vector<BadRecord>& bad) const override {
    const auto earlier = std::ssize(bad);
    Fields split = table_.split(records, places_, pool, bad);
    Failures failures;
    for (size_t i = 0; i < fields_.size(); ++i)
      split.columns[i] = convert(fields_[i], split.columns[i], pool, failures);
    if (!failures.empty()) drop_rows(failures, split, pool);
    for (auto& [row, error] : failures) bad.push_back({.index = split.records[row], .error = std::move(error)});
    std::ranges::sort(bad.begin() + earlier, bad.end(), {}, &BadRecord::index);
    return std::move(split.columns);
  }

 private:
  Array convert(const Field& field, const Array& texts, BufferPool& pool, Failures& failures) const {
    if (field.shape.layout == Layout::Binary && (field.nullable || texts.validity.empty())) {
      ArrayBuilder builder(field, pool);
      builder.expect(texts.length, texts.values.size());
      if (texts.length > 0) builder.share(texts, 0, texts.length);
      return builder.finish();
    }
    literal::Column column(field, pool, !is_learned_);
    column.expect_rows(texts.length);
    for (int64_t row = 0; row < texts.length; ++row) {
      if (!texts.is_valid(row)) {
        if (!field.nullable) {
          failures.try_emplace(row, ErrorKind::Corrupt,
                               concat("column '", field.name, "' is empty, which the schema forbids"));
        }
        column.append_null();
        continue;
      }
      const auto* offsets = texts.offsets.as<int32_t>() + texts.offset + row;
      const Bytes text(texts.values.data() + offsets[0], offsets[1] - offsets[0]);
      if (is_text(field) ? column.append_text(as_text(text)) : append_field(text, is_learned_, column)) continue;
      failures.try_emplace(row, ErrorKind::Corrupt,
                           concat("column '", field.name, "': `", literal::excerpt(text), "` does not fit the type ",
                                  describe_type(field)),
                           "give the column another type with schema=");
      column.append_null();
    }
    return column.finish();
  }

  void drop_rows(const Failures& failures, Fields& split, BufferPool& pool) const {
    std::vector<uint32_t> kept;
    for (uint32_t row = 0; row < split.records.size(); ++row) {
      if (!failures.contains(row)) kept.push_back(row);
    }
    for (size_t i = 0; i < fields_.size(); ++i) {
      ArrayBuilder builder(fields_[i], pool);
      builder.gather(split.columns[i], kept);
      split.columns[i] = builder.finish();
    }
  }

  Table table_;
  std::vector<Field> fields_;
  std::vector<size_t> places_;
  bool is_learned_;
};

}  // namespace

std::unique_ptr<RecordDecoder> make_decoder(Table table, const Schema& columns, literal::Strictness strictness) {
  return std::make_unique<Decoder>(std::move(table), columns, strictness);
}

}  // namespace headrace::csv
