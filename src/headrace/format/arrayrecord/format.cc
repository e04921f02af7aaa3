#include "headrace/format/arrayrecord/format.h"

#include <algorithm>
#include <array>

#include "headrace/format/arrayrecord/block.h"
#include "headrace/format/example/column.h"
#include "headrace/format/example/example.h"

namespace headrace::arrayrecord {
namespace {

/// A block ends with the group that takes it to this, decompressed.
constexpr int64_t kBlockBytes = 4 * kMiB;

/// What is known of a column's size without reading. Text is taken to be short beside bytes and lists.
struct ColumnGuess {
  explicit ColumnGuess(const Field& field) {
    const Field* type = &field;
    double values = 1;
    for (; type->shape.layout == Layout::FixedList; type = type->children.data()) values *= type->shape.width;
    if (type->shape.layout != Layout::List && type->shape.layout != Layout::Binary) {
      fixed_bytes = values * std::max(type->shape.width, 1);
      return;
    }
    fixed_bytes = values * type->shape.width;
    weight = is_text(*type) ? 1 : 16;
    const Field& value = example::innermost(field);
    // A varint takes about two bytes.
    if (example::kind_of(value) == example::Kind::Integer) growth = value.shape.width / 2.0;
  }

  double fixed_bytes = 0;
  /// Its share of the records' bytes, and what each becomes.
  double weight = 0;
  double growth = 1;
};

class ArrayRecordShard final : public Shard {
 public:
  ArrayRecordShard(ByteSource& file, BufferPool& pool) : file_(file), pool_(pool), footer_range_(find_footer(file)) {}

  const Schema& schema() const override { return schema_; }
  int64_t count_rows() override { return count_records(file_, footer_range_); }

  // Damage is reported last, so that a caller who skips it has learned from the other blocks.
  void teach(SchemaLearner& learner, int64_t bytes) override {
    std::exception_ptr damage;
    for (size_t index = 0; bytes > 0 && block_rows(index); ++index) {
      try {
        GroupBlock(blocks_[index].groups, nullptr, {}).teach(learner, bytes, file_, pool_);
        bytes -= blocks_[index].decoded_bytes;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::Corrupt || damage) throw;
        damage = std::current_exception();
      }
    }
    if (damage) std::rethrow_exception(damage);
  }

  void assume(const Schema& schema, bool is_every_column) override {
    schema_ = schema;
    is_every_column_ = is_every_column;
  }

  void select(std::vector<size_t> columns) override {
    for (const size_t column : columns) selected_.fields.push_back(schema_.fields[column]);
    for (const Field& field : selected_.fields) all_weights_ += ColumnGuess(field).weight;
    decoder_ = example::make_decoder(selected_, is_every_column_);
  }

  std::optional<int64_t> block_rows(size_t index) override {
    if (!footer_) list_blocks();
    return index < blocks_.size() ? std::optional(blocks_[index].rows) : std::nullopt;
  }

  std::shared_ptr<const Block> block(size_t index) override {
    // Pieces of one block that are read together share what it has decoded.
    std::shared_ptr<const Block> block = blocks_[index].in_use.lock();
    if (block) return block;
    blocks_[index].in_use = block =
        std::make_shared<const GroupBlock>(blocks_[index].groups, decoder_, guess(blocks_[index]));
    return block;
  }

  BlockPart part(size_t index, BlockExtent rows) override {
    const Extent& block = blocks_[index];
    // Where each group is one record, nothing need be searched.
    const bool has_single_records = std::ssize(block.groups) == block.rows && !block.has_empty_group;
    int64_t first_row = has_single_records ? rows.first_row : 0;
    std::span<const Group> left = block.groups.subspan(first_row);
    for (; first_row + left[0].records <= rows.first_row; left = left.subspan(1)) first_row += left[0].records;
    Extent part{.groups = left.first(0)};
    while (first_row + part.rows < rows.first_row + rows.rows) part.add(left[part.groups.size()]);
    return {std::make_shared<const GroupBlock>(part.groups, decoder_, guess(part)), {first_row, part.rows}};
  }

  std::vector<ColumnCost> measure(size_t index) override {
    std::vector<ColumnCost> costs;
    for (const int64_t bytes : guess(blocks_[index])) {
      costs.push_back({static_cast<double>(bytes) / static_cast<double>(std::max<int64_t>(blocks_[index].rows, 1))});
      costs.back().is_decoded_with_others = true;
      // The cursors share the block.
      costs[0].cursor_bytes += bytes;
    }
    return costs;
  }

  ShardDescription describe() override {
    Extent whole;
    for (size_t index = 0; block_rows(index); ++index) {
      whole.rows += blocks_[index].rows;
      whole.decoded_bytes += blocks_[index].decoded_bytes;
    }
    constexpr auto kCodecs = std::to_array<std::string_view>({"zstd", "brotli", "snappy"});
    const auto* codec =
        std::ranges::find_if(kCodecs, [&](auto name) { return options_.find(name) != std::string::npos; });
    ShardDescription description{.variant = options_};
    const double ratio = static_cast<double>(footer_range_.offset) / static_cast<double>(whole.decoded_bytes + 1);
    for (const int64_t bytes : guess(whole)) {
      description.columns.push_back({.stored_bytes = static_cast<int64_t>(static_cast<double>(bytes) * ratio),
                                     .uncompressed_bytes = bytes,
                                     .codecs = {std::string(codec == kCodecs.end() ? "none" : *codec)}});
    }
    return description;
  }

 private:
  struct Extent {
    /// It follows the others.
    void add(const Group& group) {
      groups = {groups.data(), groups.size() + 1};
      rows += group.records;
      decoded_bytes += group.decoded_bytes;
      has_empty_group |= group.records == 0;
    }

    std::span<const Group> groups;
    int64_t rows = 0;
    int64_t decoded_bytes = 0;
    bool has_empty_group = false;
    std::weak_ptr<const Block> in_use;
  };

  void list_blocks() {
    Footer footer = read_footer(file_, footer_range_);
    options_ = std::move(footer.options);
    for (const Group& group : footer_.emplace(std::move(footer.groups))) {
      if (blocks_.empty() || blocks_.back().decoded_bytes >= kBlockBytes) blocks_.push_back({.groups = {&group, 0}});
      blocks_.back().add(group);
    }
  }

  /// The decoded bytes of each selected column. So that memory is not underestimated, they are taken to be all there
  /// is.
  std::vector<int64_t> guess(const Extent& extent) const {
    std::vector<int64_t> sizes;
    for (const Field& field : selected_.fields) {
      const ColumnGuess column(field);
      const double share = column.weight * column.growth / std::max(all_weights_, 1.0);
      sizes.push_back(static_cast<int64_t>(column.fixed_bytes * static_cast<double>(extent.rows) +
                                           share * static_cast<double>(extent.decoded_bytes)));
    }
    return sizes;
  }

  ByteSource& file_;
  BufferPool& pool_;
  ByteRange footer_range_;
  std::optional<std::vector<Group>> footer_;
  std::string options_;
  std::vector<Extent> blocks_;

  Schema schema_;
  bool is_every_column_ = false;
  double all_weights_ = 0;
  Schema selected_;
  std::shared_ptr<const RecordDecoder> decoder_;
};

class ArrayRecordFormat final : public Format {
 public:
  std::string_view name() const override { return "arrayrecord"; }
  std::string_view block_noun() const override { return "block"; }
  bool has_random_access() const override { return true; }
  std::shared_ptr<SchemaLearner> start_learning() const override { return example::start_learning(); }

  std::span<const std::string_view> extensions() const override {
    static constexpr auto kExtensions = std::to_array<std::string_view>({".array_record", ".arrayrecord"});
    return kExtensions;
  }

  // The hash of the first marker, which is the same in every file.
  bool recognises(Bytes head) const override { return as_text(head).starts_with("\x83\xaf\x70\xd1\x0d\x88\x4a\x3f"); }

  std::unique_ptr<Shard> open(ByteSource& file, BufferPool& pool) const override {
    return std::make_unique<ArrayRecordShard>(file, pool);
  }
};

}  // namespace

std::shared_ptr<const Format> make_format() { return std::make_shared<const ArrayRecordFormat>(); }

}  // namespace headrace::arrayrecord
