// A shard is a u32 count of samples, a u32 offset from the file's start for each and for their end, the writer's
// settings as JSON, and the samples (see columns.h). Compression covers the whole file. The index repeats the count
// and the settings, so blocks are counted and measured without a read.
#include "headrace/format/mds/shard.h"

#include <algorithm>
#include <mutex>

#include "headrace/base/byte_cursor.h"
#include "headrace/base/byte_writing.h"
#include "headrace/codec/declared_size.h"
#include "headrace/format/mds/cursor.h"

namespace headrace::mds {
namespace {

/// A block is between one and two of these, unless its shard is smaller or its samples differ much in size.
constexpr int64_t kBlockBytes = 4 * kMiB;

/// What a shard shares with its blocks.
struct Stored {
  std::shared_ptr<const Columns> columns;
  ShardFacts facts;
  const HashLibrary& hashes;
  int64_t file_bytes = 0;
  std::vector<size_t> selection;

  int64_t table_bytes() const { return 4 * (int64_t{facts.samples} + 2); }
  bool is_large_and_raw() const { return facts.is_raw && facts.raw_bytes >= 2 * kBlockBytes; }

  void check_hash(const NextPiece& next) const {
    if (facts.digest.empty()) return;
    const std::string_view algorithm = hash_algorithms(hashes)[facts.algorithm];
    if (const std::string found = hex_digest(algorithm, next, hashes); found != facts.digest) {
      throw Error(ErrorKind::Corrupt,
                  concat("its ", algorithm, " hash is ", found, ", but the index says ", facts.digest),
                  "copy the file again from where it was written");
    }
  }

  /// Checks the start of the raw file, and returns the offsets in it.
  Buffer offsets_in(const Buffer& head) const {
    if (const auto samples = load<uint32_t>(head.data()); samples != facts.samples) {
      corrupt("it holds ", samples, " samples, but the index says ", facts.samples);
    }
    const auto start = load<uint32_t>(head.data() + 4);
    const auto end = load<uint32_t>(head.data() + table_bytes() - 4);
    if (start < table_bytes() || start > end || end != facts.raw_bytes) {
      corrupt("its header is damaged: it puts the samples from byte ", start, " to ", end, " of ", facts.raw_bytes);
    }
    return head.slice(4, table_bytes() - 4);
  }

  /// Of a shard whose samples are all one size.
  int64_t fixed_offset(int64_t sample) const {
    return facts.raw_bytes - (facts.samples - sample) * columns->total.fixed_bytes;
  }

  /// The index does not say how the variable columns share their bytes.
  double bytes_per_sample(size_t selected) const {
    const Column& column = columns->all[selection[selected]];
    if (column.size) return static_cast<double>(*column.size);

    const int64_t variable_bytes = facts.raw_bytes - table_bytes() - facts.samples * columns->least_sample_bytes();
    return 4 + static_cast<double>(variable_bytes * column.weight()) / static_cast<double>(columns->weights) /
                   std::max(facts.samples, 1U);
  }
};

/// The first column to be opened reads the bytes, which then serve all the others.
class SampleBlock final : public Block {
 public:
  /// Without a range, it is the whole file.
  SampleBlock(std::shared_ptr<const Stored> stored, Samples samples, std::optional<ByteRange> range)
      : stored_(std::move(stored)), range_(range), samples_(std::move(samples)) {}

  std::vector<ByteRange> ranges() const override {
    if (stored_->selection.empty()) return {};
    return {range_.value_or(ByteRange{0, stored_->file_bytes})};
  }

  int64_t decoded_bytes(size_t column) const override {
    return static_cast<int64_t>(stored_->bytes_per_sample(column) * static_cast<double>(samples_.count));
  }

  std::unique_ptr<Cursor> open(size_t column, ByteSource& source, BufferPool& pool) const override {
    const std::scoped_lock lock(mutex_);
    if (!is_loaded_) {
      samples_.bytes = range_ ? source.read(*range_) : read_whole(source, pool);
      if (!range_) samples_.offsets = stored_->offsets_in(samples_.bytes);
      samples_.add_up_sizes(*stored_->columns);
      is_loaded_ = true;
    }
    return open_cursor(*stored_->columns, stored_->selection[column], samples_);
  }

 private:
  Buffer read_whole(ByteSource& source, BufferPool& pool) const {
    Buffer file = source.read({0, stored_->file_bytes});
    // Its mapping may be touched for a single row.
    if (stored_->is_large_and_raw()) return file;
    stored_->check_hash([rest = file]() mutable { return std::exchange(rest, {}); });
    if (stored_->facts.is_raw) return file;
    check_declared_size(stored_->facts.codec, file.bytes(), stored_->facts.raw_bytes);
    Buffer raw = pool.allocate(stored_->facts.raw_bytes);
    decompress(stored_->facts.codec, file.bytes(), {raw.data(), static_cast<size_t>(raw.size())});
    return raw;
  }

  std::shared_ptr<const Stored> stored_;
  std::optional<ByteRange> range_;
  mutable std::mutex mutex_;
  mutable Samples samples_;
  mutable bool is_loaded_ = false;
};

class MdsShard final : public Shard {
 public:
  MdsShard(Stored stored, ByteSource& file) : stored_(std::make_shared<Stored>(std::move(stored))), file_(file) {
    // The order of rows follows the blocks, so a compressed shard's raw copy is one block too.
    if (facts().codec == Codec::None && stored_->is_large_and_raw()) {
      blocks_ = std::clamp<int64_t>(facts().samples, 1, facts().raw_bytes / kBlockBytes);
    }
  }

  const Schema& schema() const override { return stored_->columns->schema; }
  int64_t count_rows() override { return facts().samples; }
  void select(std::vector<size_t> columns) override { stored_->selection = std::move(columns); }

  std::optional<int64_t> block_rows(size_t index) override {
    if (std::cmp_greater_equal(index, blocks_)) return std::nullopt;
    return first_sample(index + 1) - first_sample(index);
  }

  std::shared_ptr<const Block> block(size_t index) override {
    // Pieces of one block that are read together share its bytes.
    std::shared_ptr<const Block> block = blocks_in_use_[index].lock();
    if (!block) blocks_in_use_[index] = block = make_block(index);
    return block;
  }

  // Any other shard is hashed or decompressed whole.
  BlockPart part(size_t index, BlockExtent rows) override {
    if (!stored_->is_large_and_raw()) return {};
    return {block_of({.first = first_sample(index) + rows.first_row, .count = rows.rows}), rows};
  }

  std::vector<ColumnCost> measure(size_t /*index*/) override {
    std::vector<ColumnCost> costs(stored_->selection.size());
    for (size_t column = 0; column < costs.size(); ++column) {
      costs[column].bytes_per_row = stored_->bytes_per_sample(column);
      costs[column].is_decoded_with_others = true;
    }
    // The cursors share the block.
    if (!costs.empty()) costs[0].cursor_bytes = facts().raw_bytes / blocks_;
    return costs;
  }

  ShardDescription describe() override {
    ShardDescription description;
    for (size_t column = 0; column < stored_->selection.size(); ++column) {
      const double bytes = stored_->bytes_per_sample(column) * facts().samples;
      description.columns.push_back({
          .stored_bytes = static_cast<int64_t>(bytes * static_cast<double>(file_.size()) / facts().raw_bytes),
          .uncompressed_bytes = static_cast<int64_t>(bytes),
          .codecs = {std::string(codec_name(facts().is_raw ? Codec::None : facts().codec))},
          .encodings = {stored_->columns->all[stored_->selection[column]].encoding},
      });
    }
    return description;
  }

  void check_whole() override {
    if (!stored_->is_large_and_raw()) return;
    int64_t position = 0;
    stored_->check_hash([&] {
      const ByteRange range{position, std::min(kBlockBytes, file_.size() - position)};
      position = range.end();
      return range.size > 0 ? file_.read(range) : Buffer();
    });
    const int64_t start = load<uint32_t>(offsets().data());
    if (has_one_sample_size() && start != stored_->fixed_offset(0)) {
      corrupt("its header is damaged: it puts the first sample at byte ", start, ", not ", stored_->fixed_offset(0));
    }
  }

 private:
  const ShardFacts& facts() const { return stored_->facts; }
  bool has_one_sample_size() const { return stored_->columns->total.variable_values == 0; }
  int64_t first_sample(size_t block) const { return static_cast<int64_t>(block) * facts().samples / blocks_; }

  const Buffer& offsets() {
    if (offsets_.empty()) offsets_ = stored_->offsets_in(file_.read({0, stored_->table_bytes()}));
    return offsets_;
  }

  std::shared_ptr<const Block> make_block(size_t index) {
    Samples samples{.first = first_sample(index), .count = first_sample(index + 1) - first_sample(index)};
    if (blocks_ == 1) return std::make_shared<const SampleBlock>(stored_, std::move(samples), std::nullopt);
    return block_of(std::move(samples));
  }

  std::shared_ptr<const Block> block_of(Samples samples) {
    int64_t end = 0;
    if (has_one_sample_size()) {
      samples.start = stored_->fixed_offset(samples.first);
      end = stored_->fixed_offset(samples.first + samples.count);
    } else {
      samples.offsets = offsets().slice(4 * samples.first, 4 * (samples.count + 1));
      samples.start = load<uint32_t>(samples.offsets.data());
      end = load<uint32_t>(samples.offsets.data() + 4 * samples.count);
    }
    const ByteRange range{samples.start, end - samples.start};
    if (range.offset < stored_->table_bytes() || !range.fits(facts().raw_bytes)) {
      corrupt("its header is damaged: it puts the block from byte ", range.offset, " to ", end);
    }
    return std::make_shared<const SampleBlock>(stored_, std::move(samples), range);
  }

  std::shared_ptr<Stored> stored_;
  ByteSource& file_;
  int64_t blocks_ = 1;
  Buffer offsets_;
  std::map<size_t, std::weak_ptr<const Block>> blocks_in_use_;
};

}  // namespace

void ShardFacts::check(const Columns& columns) const {
  const int64_t room = int64_t{raw_bytes} - 8;
  if (room < 0 || samples > room / (4 + columns.least_sample_bytes())) {
    corrupt(samples, " samples cannot lie in ", raw_bytes, " bytes");
  }
}

std::string ShardFacts::to_notes() const {
  std::string notes;
  append_raw(notes, samples);
  append_raw(notes, raw_bytes);
  append_raw(notes, codec);
  append_raw(notes, is_raw);
  append_raw(notes, algorithm);
  return notes + digest;
}

ShardFacts ShardFacts::from_notes(std::string_view notes) {
  ByteCursor cursor(as_bytes(notes));
  return {.samples = cursor.read<uint32_t>(),
          .raw_bytes = cursor.read<uint32_t>(),
          .codec = cursor.read<Codec>(),
          .is_raw = cursor.read<bool>(),
          .algorithm = cursor.read<uint8_t>(),
          .digest = std::string(as_text(cursor.rest()))};
}

std::unique_ptr<Shard> open_shard(std::shared_ptr<const Columns> columns, ShardFacts facts, const HashLibrary& hashes,
                                  ByteSource& file) {
  if (facts.is_raw && file.size() != facts.raw_bytes) {
    corrupt("it has ", file.size(), " bytes, but the index says ", facts.raw_bytes);
  }
  return std::make_unique<MdsShard>(Stored{std::move(columns), std::move(facts), hashes, file.size(), {}}, file);
}

}  // namespace headrace::mds
