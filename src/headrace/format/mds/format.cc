#include "headrace/format/mds/format.h"

#include <algorithm>
#include <array>

#include "headrace/base/error.h"
#include "headrace/format/manifest.h"
#include "headrace/format/mds/index.h"
#include "headrace/format/mds/values.h"

namespace headrace::mds {
namespace {

/// The samples that decide the type of an array whose encoding leaves it open.
constexpr int64_t kSettlingSamples = 256;

/// The registered one has no columns. It reads indexes, which give each shard a format that has them.
class MdsFormat final : public Format, public Manifest {
 public:
  MdsFormat(HashLibrary hashes, std::shared_ptr<const Columns> columns)
      : hashes_(std::move(hashes)), columns_(std::move(columns)) {}

  std::string_view name() const override { return "mds"; }
  std::string_view block_noun() const override { return "block"; }
  bool has_random_access() const override { return true; }
  bool recognises(Bytes /*head*/) const override { return false; }
  const Manifest* manifest() const override { return this; }
  std::string_view file_name() const override { return "index.json"; }

  std::span<const std::string_view> extensions() const override {
    static constexpr std::array<std::string_view, 1> kExtensions = {".mds"};
    return kExtensions;
  }

  bool is_shard_name(std::string_view name) const override {
    constexpr auto kEndings =
        std::to_array<std::string_view>({".mds", ".mds.zstd", ".mds.gz", ".mds.br", ".mds.bz2", ".mds.snappy"});
    return std::ranges::any_of(kEndings, [&](std::string_view ending) { return name.ends_with(ending); });
  }

  std::unique_ptr<Shard> open(ByteSource& /*file*/, BufferPool& /*pool*/) const override {
    throw Error(ErrorKind::Usage, "no index.json lists it as an MDS shard", "name the folder that holds index.json");
  }

  std::unique_ptr<Shard> open_with_notes(ByteSource& file, BufferPool& pool, std::string_view notes) const override {
    return columns_ ? open_shard(columns_, ShardFacts::from_notes(notes), hashes_, file) : open(file, pool);
  }

  bool read(ByteSource& file, const Visitor& visit) const override {
    std::map<const Columns*, std::shared_ptr<const ShardKind>> kinds;
    std::vector<StoredCopy> copies;
    return read_index(file, hashes_, [&](const IndexedShard& shard) {
      std::shared_ptr<const ShardKind>& kind = kinds[shard.columns.get()];
      if (!kind) kind = std::make_shared<const ShardKind>(unsettled_kind(shard.columns));
      copies.clear();
      for (IndexedFile& stored : shard.files) {
        copies.push_back({std::move(stored.basename),
                          stored.size,
                          {kind, stored.facts.samples, shard.fingerprint, stored.facts.to_notes()}});
      }
      visit(copies);
    });
  }

 private:
  ShardKind unsettled_kind(const std::shared_ptr<const Columns>& columns) const {
    const auto format = std::make_shared<const MdsFormat>(hashes_, columns);
    ShardKind kind{.format = format, .schema = columns->schema};
    if (std::ranges::any_of(columns->all, &Column::is_variable_array)) {
      kind.settle = std::bind_front(&MdsFormat::settle, format);
    }
    return kind;
  }

  ShardKind settle(ByteSource& file, BufferPool& pool, std::string_view notes) const {
    std::vector<Column> columns = columns_->all;
    std::vector<size_t> arrays;
    for (size_t index = 0; index < columns.size(); ++index) {
      if (columns[index].is_variable_array()) arrays.push_back(index);
    }
    const std::unique_ptr<Shard> shard = open_with_notes(file, pool, notes);
    shard->select(arrays);
    const int64_t rows = std::min(shard->block_rows(0).value_or(0), kSettlingSamples);
    const std::shared_ptr<const Block> block = shard->block(0);
    for (size_t selected = 0; selected < arrays.size(); ++selected) {
      const Column& column = columns_->all[arrays[selected]];
      const auto settle_column = [&] {
        ArrayBuilder stored(column.field, pool);
        block->open(selected, file, pool)->read(rows, stored);
        return settle_array(column, stored.finish());
      };
      columns[arrays[selected]] = at_place(settle_column, "column '", column.field.name, "'");
    }
    const auto settled = std::make_shared<const Columns>(std::move(columns));
    return {.format = std::make_shared<const MdsFormat>(hashes_, settled), .schema = settled->schema};
  }

  HashLibrary hashes_;
  std::shared_ptr<const Columns> columns_;
};

}  // namespace

std::shared_ptr<const Format> make_format(HashLibrary hashes) {
  return std::make_shared<const MdsFormat>(std::move(hashes), nullptr);
}

}  // namespace headrace::mds
