#include "headrace/format/mds/encoder.h"

#include "headrace/base/error.h"
#include "headrace/format/mds/stored_values.h"

namespace headrace::mds {
namespace {

std::vector<Column> choose_columns(const Schema& schema, const std::map<std::string, std::string>& encodings) {
  std::vector<Column> columns;
  for (const Field& field : schema.fields) {
    const auto given = encodings.find(field.name);
    columns.push_back(column_to_store(field, given == encodings.end() ? std::nullopt : std::optional(given->second)));
  }
  return columns;
}

}  // namespace

Encoder::Encoder(Schema schema, const std::map<std::string, std::string>& encodings)
    : schema_(std::move(schema)), columns_(choose_columns(schema_, encodings)) {}

EncodedSamples Encoder::encode(const Batch& block) {
  std::vector<StoredValues> values;
  int64_t bytes = block.rows * columns_.least_sample_bytes();
  for (size_t index = 0; index < columns_.all.size(); ++index) {
    const Field& field = schema_.fields[index];
    const auto convert = [&] { return StoredValues(columns_.all[index], field, block.column(index)); };
    values.push_back(at_place(convert, "column '", field.name, "'"));
    for (int64_t row = 0; row < block.rows && !columns_.all[index].size; ++row) bytes += std::ssize(values[index][row]);
  }
  if (bytes > UINT32_MAX) fail(ErrorKind::Usage, "an MDS shard cannot hold ", describe_size(bytes));

  const EncodedSamples samples{pool_.allocate(bytes), pool_.allocate(4 * block.rows)};
  uint8_t* out = samples.bytes.data();
  for (int64_t row = 0; row < block.rows; ++row) {
    uint8_t* sizes = std::exchange(out, out + 4 * columns_.total.variable_values);
    for (size_t index = 0; index < values.size(); ++index) {
      const Bytes value = values[index][row];
      if (!columns_.all[index].size) store(std::exchange(sizes, sizes + 4), static_cast<uint32_t>(value.size()));
      copy_bytes(std::exchange(out, out + value.size()), value.data(), std::ssize(value));
    }
    samples.ends.as<uint32_t>()[row] = out - samples.bytes.data();
  }
  return samples;
}

}  // namespace headrace::mds
