#include <algorithm>

#include "headrace/base/byte_cursor.h"
#include "headrace/format/tokens/array_file.h"
#include "headrace/format/tokens/format.h"
#include "headrace/format/tokens/megatron_index.h"
#include "headrace/format/tokens/stored_rows.h"

namespace headrace::tokens {
namespace {

/// One of the index's arrays. It is read a window at a time, since each read of a remote file is a request.
template <class T>
class IndexArray {
 public:
  IndexArray() = default;
  IndexArray(ByteSource& file, int64_t offset, int64_t length) : file_(&file), offset_(offset), length_(length) {}

  int64_t end() const { return offset_ + length_ * kWidth; }
  int64_t last() const { return load<T>(file_->read({end() - kWidth, kWidth}).data()); }

  int64_t at(int64_t index) {
    constexpr int64_t kWindow = 1 << 16;
    if (index < first_ || (index - first_) * kWidth >= window_.size()) [[unlikely]] {
      first_ = round_down(index, kWindow);
      window_ = file_->read({offset_ + first_ * kWidth, std::min(kWindow, length_ - first_) * kWidth});
    }
    return load<T>(window_.data() + (index - first_) * kWidth);
  }

 private:
  static constexpr int64_t kWidth = sizeof(T);

  ByteSource* file_ = nullptr;
  int64_t offset_ = 0;
  int64_t length_ = 0;
  int64_t first_ = 0;
  Buffer window_;
};

class MegatronShard final : public Shard {
 public:
  MegatronShard(int64_t data_bytes, ByteSource& index) : data_bytes_(data_bytes) {
    at_place([&] { read_header(index); }, "its .idx file");
    const int64_t listed = sequences_ == 0 ? 0 : std::min(offsets_.last(), INT64_MAX / 2) + lengths_.last() * width_;
    if (listed != data_bytes) {
      throw Error(ErrorKind::Corrupt, concat("it has ", data_bytes, " bytes, but its .idx file says ", listed),
                  "copy both files again from where they were written");
    }
    blocks_ = std::min(std::max<int64_t>(data_bytes / kBlockBytes, 1), rows_);
  }

  const Schema& schema() const override { return schema_; }
  int64_t count_rows() override { return rows_; }
  void select(std::vector<size_t> columns) override { columns_ = columns.size(); }

  std::optional<int64_t> block_rows(size_t index) override {
    if (std::cmp_greater_equal(index, blocks_)) return std::nullopt;
    return first_row(index + 1) - first_row(index);
  }

  std::shared_ptr<const Block> block(size_t index) override {
    return columns_ == 0 ? block_of_no_column() : block_of_lists(bounds_of(first_row(index), first_row(index + 1)));
  }

  BlockPart part(size_t index, BlockExtent rows) override {
    const int64_t first = first_row(index) + rows.first_row;
    return {columns_ == 0 ? block_of_no_column() : block_of_lists(bounds_of(first, first + rows.rows)), rows};
  }

  std::vector<ColumnCost> measure(size_t /*index*/) override {
    const double row_bytes = static_cast<double>(data_bytes_) / static_cast<double>(std::max<int64_t>(rows_, 1));
    return {columns_, ColumnCost{.bytes_per_row = 4 + row_bytes}};
  }

  ShardDescription describe() override { return describe_numbers("", data_bytes_, columns_); }

 private:
  void read_header(ByteSource& index) {
    const Buffer header = index.read({0, std::min(index.size(), megatron::kHeaderBytes)});
    if (as_text(header.bytes()).starts_with("TNTIDX")) {
      throw Error(ErrorKind::Unsupported, "it is of the old kind, 'lazy' or 'cached'",
                  "write it with --dataset-impl mmap");
    }
    if (!as_text(header.bytes()).starts_with(megatron::kMagic)) corrupt("it is not an index of Megatron's");
    ByteCursor cursor(header.bytes().subspan(megatron::kMagic.size()));
    if (const auto version = cursor.read<uint64_t>(); version != megatron::kVersion) {
      fail(ErrorKind::Unsupported, "it has version ", version, ", not ", megatron::kVersion);
    }
    const size_t code = cursor.read<uint8_t>();
    if (code - 1 >= megatron::kTypes.size()) fail(ErrorKind::Unsupported, "it has the unknown dtype ", code);
    const Field number = number_named(megatron::kTypes[code - 1]);
    width_ = number.shape.width;
    schema_.fields = {Field(std::string(kColumn), "+l", {number})};

    sequences_ = static_cast<int64_t>(std::min<uint64_t>(cursor.read<uint64_t>(), index.size()));
    const auto marks = static_cast<int64_t>(std::min<uint64_t>(cursor.read<uint64_t>(), index.size()));
    lengths_ = {index, megatron::kHeaderBytes, sequences_};
    offsets_ = {index, lengths_.end(), sequences_};
    firsts_ = {index, offsets_.end(), marks};
    if (firsts_.end() > index.size()) corrupt("it is cut short");
    // A writer that never ends a document leaves only sequences.
    has_documents_ = marks > 1;
    rows_ = has_documents_ ? marks - 1 : sequences_;
    if (has_documents_ && firsts_.last() != sequences_) {
      corrupt("its documents hold ", firsts_.last(), " of its ", sequences_, " sequences");
    }
  }

  int64_t first_row(size_t block) const {
    const auto before = static_cast<int64_t>(block);
    return before * (rows_ / blocks_) + std::min(before, rows_ % blocks_);
  }

  int64_t first_sequence(int64_t row) { return has_documents_ ? firsts_.at(row) : row; }
  int64_t offset_of(int64_t sequence) { return sequence == sequences_ ? data_bytes_ : offsets_.at(sequence); }

  std::vector<int64_t> bounds_of(int64_t row, int64_t end_row) {
    const auto check = [&](bool is_right) {
      if (!is_right) corrupt("its .idx file is damaged at document ", row);
    };
    int64_t sequence = first_sequence(row);
    check(sequence >= 0 && sequence <= sequences_);
    int64_t offset = offset_of(sequence);
    check(offset >= 0 && offset <= data_bytes_ && offset % width_ == 0 && (row > 0 || offset == 0));
    std::vector<int64_t> bounds{offset};
    bounds.reserve(end_row - row + 1);
    for (; row < end_row; ++row) {
      const int64_t end = first_sequence(row + 1);
      check(end >= sequence && end <= sequences_);
      for (; sequence < end; ++sequence) {
        const int64_t length = lengths_.at(sequence);
        offset += length * width_;
        check(length >= 0 && offset == offset_of(sequence + 1) && offset <= data_bytes_);
      }
      bounds.push_back(offset);
    }
    return bounds;
  }

  int64_t data_bytes_;
  Schema schema_;
  int64_t width_ = 0;
  int64_t sequences_ = 0;
  int64_t rows_ = 0;
  bool has_documents_ = false;
  IndexArray<int32_t> lengths_;
  IndexArray<int64_t> offsets_;
  IndexArray<int64_t> firsts_;
  int64_t blocks_ = 0;
  size_t columns_ = 0;
};

class MegatronFormat final : public Format {
 public:
  std::string_view name() const override { return "megatron"; }
  std::string_view block_noun() const override { return "block"; }
  bool has_random_access() const override { return true; }
  bool recognises(Bytes /*head*/) const override { return false; }
  bool has_companion() const override { return true; }

  std::span<const std::string_view> extensions() const override {
    static constexpr std::string_view kExtension = ".bin";
    return {&kExtension, 1};
  }

  std::unique_ptr<Shard> open(ByteSource& /*file*/, BufferPool& /*pool*/) const override {
    fail(ErrorKind::Io, "there is no .idx file beside it");
  }

  std::unique_ptr<Shard> open_pair(ByteSource& data, ByteSource& index) const override {
    return std::make_unique<MegatronShard>(data.size(), index);
  }
};

}  // namespace

std::shared_ptr<const Format> make_megatron_format() { return std::make_shared<const MegatronFormat>(); }

}  // namespace headrace::tokens
