// A block's index entry is the i32 length of each of its documents.
#include "headrace/format/tokens/megatron_writer.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "headrace/base/byte_writing.h"
#include "headrace/base/error.h"
#include "headrace/column/inner_range.h"
#include "headrace/column/integer_types.h"
#include "headrace/format/tokens/array_file.h"
#include "headrace/format/tokens/megatron_index.h"

namespace headrace::tokens {
namespace {

/// Gives the first value that does not fit, if there is one.
template <class To, class From>
std::optional<From> convert_values(std::span<const From> values, To* to) {
  // One loop without an exit, which the compiler vectorises.
  From changed = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    to[i] = static_cast<To>(values[i]);  // NOLINT(bugprone-signed-char-misuse,cert-str34-c): they are numbers.
    changed |= static_cast<From>(!std::in_range<To>(values[i]));
  }
  if (changed == 0) return std::nullopt;
  return *std::ranges::find_if_not(values, [](From value) { return std::in_range<To>(value); });
}

class PairWriter final : public ShardWriter {
 public:
  PairWriter(const Field& stored, ByteSink& data, ByteSink& index)
      : code_(std::ranges::find(megatron::kTypes, describe_type(stored)) - megatron::kTypes.begin() + 1),
        width_(stored.shape.width),
        data_(&data),
        index_(&index) {}

  int64_t size_with(const EncodedBlock& block) const override { return data_->size() + block.pieces[0].size(); }

  void append(const EncodedBlock& block) override {
    data_->write(block.pieces[0].bytes());
    lengths_ += block.index_entry;
  }

  void finish() override {
    const size_t documents = lengths_.size() / sizeof(int32_t);
    std::string header(megatron::kMagic);
    append_raw(header, megatron::kVersion);
    append_raw(header, code_);
    append_raw<uint64_t>(header, documents);
    append_raw<uint64_t>(header, documents + 1);
    std::vector<int64_t> table(2 * documents + 1);
    for (size_t i = 1; i < documents; ++i) {
      table[i] = table[i - 1] + width_ * load<int32_t>(&as_bytes(lengths_)[(i - 1) * sizeof(int32_t)]);
    }
    std::iota(&table[documents], std::to_address(table.end()), 0);
    index_->write(as_bytes(header));
    index_->write(as_bytes(lengths_));
    index_->write({reinterpret_cast<const uint8_t*>(table.data()), table.size() * sizeof(int64_t)});
  }

 private:
  uint8_t code_;
  int64_t width_;
  ByteSink* data_;
  ByteSink* index_;
  std::string lengths_;
};

}  // namespace

MegatronEncoder::MegatronEncoder(const Schema& schema, const std::optional<std::string>& dtype) {
  if (schema.fields.size() != 1) {
    throw Error(ErrorKind::Usage, concat("Megatron files hold one column, not ", schema.fields.size()),
                "choose the column of token ids, as with columns=");
  }
  column_ = schema.fields[0];
  const Layout layout = column_.shape.layout;
  if ((layout != Layout::List && layout != Layout::FixedList) || !is_integer(column_.children[0])) {
    throw Error(ErrorKind::Usage,
                concat("column '", column_.name, "' is ", describe_type(column_), ", not lists of integers"),
                "`headrace tokenize` makes Megatron files of text");
  }
  const std::string& format = column_.children[0].format;
  stored_ = number_named(dtype.value_or(format == "S" || format == "C" ? "uint16" : "int32"));
}

EncodedBlock MegatronEncoder::encode(const Batch& batch) {
  const Array lists = batch.column(0);
  const auto [start, count] = inner_range(lists, 0, batch.rows);
  if (lists.count_nulls(0, batch.rows) > 0 || lists.children[0].count_nulls(start, count) > 0) {
    fail(ErrorKind::Usage, "column '", column_.name, "' has a null, which Megatron files cannot hold");
  }
  EncodedBlock block{.rows = batch.rows, .pieces = {convert(lists.children[0], start, count)}};
  for (int64_t row = 0; row < batch.rows; ++row) {
    const int64_t length = inner_range(lists, row, 1).size;
    if (length > INT32_MAX) fail(ErrorKind::Usage, "a document of ", length, " tokens is too long for Megatron files");
    append_raw(block.index_entry, static_cast<int32_t>(length));
  }
  return block;
}

Buffer MegatronEncoder::convert(const Array& numbers, int64_t start, int64_t count) {
  const int64_t width = stored_.shape.width;
  if (column_.children[0].format == stored_.format)
    return numbers.values.slice((numbers.offset + start) * width, count * width);
  Buffer converted = pool_.allocate(count * width);
  with_integer_type(column_.children[0], [&]<class From>(From) {
    const std::span<const From> values(numbers.values.as<From>() + numbers.offset + start, count);
    const std::optional<From> misfit =
        width == 2 ? convert_values(values, converted.as<uint16_t>()) : convert_values(values, converted.as<int32_t>());
    if (misfit) {
      throw Error(ErrorKind::Usage,
                  concat("column '", column_.name, "' has the id ", *misfit, ", which is no ", describe_type(stored_)),
                  width == 2 ? "use dtype='int32'" : "");
    }
  });
  return converted;
}

std::unique_ptr<ShardWriter> MegatronEncoder::start(ByteSink& data, ByteSink& index) const {
  return std::make_unique<PairWriter>(stored_, data, index);
}

}  // namespace headrace::tokens
