#include <algorithm>
#include <array>

#include "headrace/column/integer_types.h"
#include "headrace/column/tensor.h"
#include "headrace/format/tokens/array_file.h"
#include "headrace/format/tokens/documents.h"
#include "headrace/format/tokens/format.h"
#include "headrace/format/tokens/stored_rows.h"

namespace headrace::tokens {
namespace {

class FlatShard final : public Shard {
 public:
  FlatShard(const ArrayFile& file, int64_t file_bytes, std::optional<int64_t> row_length, bool drops_tail)
      : variant_(file.variant), first_byte_(file.header_bytes) {
    const int64_t width = file.number.shape.width;
    const int64_t numbers = (file_bytes - first_byte_) / width;
    if (file.shape && (count_elements(*file.shape) != numbers || first_byte_ + numbers * width != file_bytes)) {
      throw Error(ErrorKind::Corrupt,
                  concat("its header says ", count_elements(*file.shape), " numbers, but ", file_bytes - first_byte_,
                         " bytes follow it"),
                  "its writing or copying may not have finished");
    }
    if (first_byte_ + numbers * width != file_bytes) {
      throw Error(ErrorKind::Corrupt,
                  concat("its ", file_bytes, " bytes are no whole number of ", describe_type(file.number)),
                  "check dtype=, and that the file is whole");
    }
    std::vector<int64_t> row_shape;
    if (row_length) {
      row_shape = {*row_length};
      if (numbers % *row_length != 0 && !drops_tail) {
        throw Error(ErrorKind::Usage,
                    concat("its ", numbers, " tokens leave ", numbers % *row_length, " after the last whole row of ",
                           *row_length),
                    "give drop_tail=True to leave them out, or check row_length= if the file was packed into rows");
      }
    } else if (file.shape && !file.shape->empty()) {
      row_shape.assign(file.shape->begin() + 1, file.shape->end());
    }
    schema_.fields = {tensor_of(file.number, row_shape)};
    schema_.fields[0].name = is_integer(file.number) ? kColumn : "values";
    rows_ = numbers / count_elements(row_shape);
    row_bytes_ = count_elements(row_shape) * width;
    // A power of two, so that most batches lie within a block.
    block_rows_ = static_cast<int64_t>(std::bit_ceil<uint64_t>(ceil_div(kBlockBytes, row_bytes_)));
  }

  const Schema& schema() const override { return schema_; }
  int64_t count_rows() override { return rows_; }
  void select(std::vector<size_t> columns) override { columns_ = columns.size(); }

  std::optional<int64_t> block_rows(size_t index) override {
    if (first_row(index) == rows_) return std::nullopt;
    return first_row(index + 1) - first_row(index);
  }

  std::shared_ptr<const Block> block(size_t index) override {
    if (columns_ == 0) return block_of_no_column();
    const int64_t rows = first_row(index + 1) - first_row(index);
    return block_of_equal_rows({first_byte_ + first_row(index) * row_bytes_, rows * row_bytes_}, row_bytes_);
  }

  BlockPart part(size_t index, BlockExtent /*rows*/) override {
    return {block(index), {0, first_row(index + 1) - first_row(index)}};
  }

  std::vector<ColumnCost> measure(size_t /*index*/) override {
    return {columns_, ColumnCost{.bytes_per_row = static_cast<double>(row_bytes_)}};
  }

  ShardDescription describe() override { return describe_numbers(variant_, rows_ * row_bytes_, columns_); }

 private:
  int64_t first_row(size_t block) const { return std::min(static_cast<int64_t>(block) * block_rows_, rows_); }

  std::string_view variant_;
  int64_t first_byte_;
  Schema schema_;
  int64_t rows_ = 0;
  int64_t row_bytes_ = 0;
  int64_t block_rows_ = 0;
  size_t columns_ = 0;
};

class FlatFormat final : public Format {
 public:
  FlatFormat(bool is_numpy, const FormatOptions& options) : is_numpy_(is_numpy) {
    const auto& settings = options.settings;
    if (settings.contains("dtype")) dtype_ = settings.at("dtype");
    if (settings.contains("row_length")) row_length_ = std::stoll(settings.at("row_length"));
    drops_tail_ = settings.contains("drop_tail");
    if (settings.contains("eos_id")) documents_ = make_documents(dtype_, std::stoll(settings.at("eos_id")));
  }

  std::string_view name() const override { return is_numpy_ ? "npy" : "tokens"; }
  std::string_view block_noun() const override { return "block"; }
  bool has_random_access() const override { return !documents_; }
  bool recognises(Bytes head) const override { return is_numpy_ ? has_numpy_header(head) : has_llm_c_header(head); }
  const RecordFormat* records() const override { return documents_.get(); }

  std::span<const std::string_view> extensions() const override {
    static constexpr auto kExtensions = std::to_array<std::string_view>({".npy", ".bin"});
    return {kExtensions.data(), is_numpy_ ? 1U : 2U};
  }

  std::unique_ptr<Shard> open(ByteSource& file, BufferPool& /*pool*/) const override {
    const ArrayFile array(file.read({0, std::min(file.size(), kMostHeaderBytes)}).bytes(), dtype_);
    return std::make_unique<FlatShard>(array, file.size(), row_length_, drops_tail_);
  }

  std::shared_ptr<const Format> with_options(const FormatOptions& options) const override {
    return std::make_shared<const FlatFormat>(is_numpy_, options);
  }

 private:
  bool is_numpy_;
  std::optional<std::string> dtype_;
  std::optional<int64_t> row_length_;
  bool drops_tail_ = false;
  std::shared_ptr<const RecordFormat> documents_;
};

}  // namespace

std::shared_ptr<const Format> make_npy_format() { return std::make_shared<const FlatFormat>(true, FormatOptions()); }
std::shared_ptr<const Format> make_flat_format() { return std::make_shared<const FlatFormat>(false, FormatOptions()); }

}  // namespace headrace::tokens
