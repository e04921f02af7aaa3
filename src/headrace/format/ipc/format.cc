// A stream is a schema message, then dictionary and record batch messages (see message.h).
// A file is "ARROW1", padding, a stream, a footer that repeats the schema and says where each message lies,
// the footer's 32-bit size, and "ARROW1" again. Neither gives a row count but in each batch's own metadata.
#include "headrace/format/ipc/format.h"

#include <algorithm>
#include <array>
#include <bit>

#include "headrace/base/limits.h"
#include "headrace/format/ipc/dictionaries.h"
#include "headrace/format/ipc/record_batch.h"
#include "headrace/format/ipc/schema.h"

namespace headrace::ipc {
namespace {

constexpr std::string_view kMagic = "ARROW1";
constexpr std::string_view kOldFeatherMagic = "FEA1";

// From Arrow's File.fbs.
enum FooterField : uint8_t { kFooterSchema = 1, kFooterDictionaries, kFooterBatches };
constexpr int64_t kFooterEntrySize = 24;
// In a remote file each batch's metadata is a request, and those are made together.
constexpr size_t kFirstAnnounced = 16;

std::vector<int64_t> message_offsets(const Table& footer, int field) {
  const Bytes entries = footer.vector(field, kFooterEntrySize);
  std::vector<int64_t> offsets;
  for (size_t at = 0; at < entries.size(); at += kFooterEntrySize) offsets.push_back(load<int64_t>(&entries[at]));
  return offsets;
}

class IpcShard final : public Shard {
 public:
  IpcShard(ByteSource& file, BufferPool& pool) : file_(file), pool_(pool) {
    const Buffer head = file.read({0, std::min(file.size(), std::ssize(kMagic))});
    if (as_text(head.bytes()).starts_with(kOldFeatherMagic)) {
      throw Error(ErrorKind::Unsupported, "Feather version 1 cannot be read", "rewrite it with pyarrow.feather");
    }
    if (as_text(head.bytes()) == kMagic) {
      open_file();
    } else {
      open_stream();
    }
  }

  const Schema& schema() const override { return schema_; }
  void select(std::vector<size_t> columns) override { selection_ = std::move(columns); }

  int64_t count_rows() override {
    while (list_next_batch()) {
    }
    return listed_rows_;
  }

  std::optional<int64_t> block_rows(size_t index) override {
    while (index >= batches_.size()) {
      if (!list_next_batch()) return std::nullopt;
    }
    return batches_[index].rows;
  }

  std::shared_ptr<const Block> block(size_t index) override { return record_batch(index); }

  BlockPart part(size_t index, BlockExtent /*rows*/) override {
    std::shared_ptr<const RecordBatch> batch = record_batch(index);
    return batch->reads_only_its_rows() ? BlockPart{std::move(batch), {0, batches_[index].rows}} : BlockPart();
  }

  std::vector<ColumnCost> measure(size_t index) override {
    const auto batch = record_batch(index);
    std::vector<ColumnCost> costs(selection_.size());
    for (size_t column = 0; column < costs.size(); ++column) costs[column] = batch->measure(column, file_);
    return costs;
  }

  ShardDescription describe() override {
    ShardDescription description{.variant = stream_position_ ? "stream" : "file", .writer = {}, .columns = {}};
    description.columns.resize(selection_.size());
    for (size_t index = 0; block_rows(index); ++index) {
      const auto batch = record_batch(index);
      for (size_t column = 0; column < selection_.size(); ++column) {
        batch->add_storage(column, file_, description.columns[column]);
      }
    }
    return description;
  }

 private:
  struct ListedBatch {
    int64_t offset;
    int64_t rows;
  };

  void open_file() {
    constexpr int64_t kTrailer = 4 + kMagic.size();
    const int64_t footer_end = file_.size() - kTrailer;
    const Buffer trailer = footer_end < 8 ? Buffer() : file_.read({footer_end, kTrailer});
    if (!as_text(trailer.bytes()).ends_with(kMagic)) {
      corrupt("the Arrow file has no footer: it is truncated, or still being written");
    }
    const int64_t size = load<uint32_t>(trailer.data());
    if (size > footer_end) corrupt("the footer is damaged: its size is ", size);
    at_place([&] { limits::kMetadataBytes.check(size); }, "footer");
    const Buffer bytes = file_.read({footer_end - size, size});
    const Table footer = Table::root(bytes.bytes());
    set_schema(footer.table(kFooterSchema));
    dictionaries_->apply_everywhere();
    for (const int64_t offset : message_offsets(footer, kFooterDictionaries)) {
      dictionaries_->add(message_at(offset, MessageType::Dictionary), offset);
    }
    footer_batches_ = message_offsets(footer, kFooterBatches);
  }

  void open_stream() {
    const Buffer prefix = file_.read({0, std::min<int64_t>(file_.size(), 4)});
    if (prefix.size() < 4 ||
        (load<uint32_t>(prefix.data()) != kContinuation && load<uint32_t>(prefix.data()) > file_.size())) {
      corrupt("not an Arrow file or stream: it starts like neither");
    }
    const Message& message = message_at(0, MessageType::Schema);
    set_schema(message.header);
    stream_position_ = message.body.end();
  }

  void set_schema(const Table& table) {
    stored_ = std::make_shared<const Schema>(parse_schema(table));
    schema_.metadata = stored_->metadata;
    for (const Field& field : stored_->fields) schema_.fields.push_back(without_encodings(field));
    big_endian_ = is_big_endian(table);
    dictionaries_ = std::make_unique<Dictionaries>(file_, pool_, big_endian_);
  }

  // Listing a batch and opening it usually come together, so the last message is kept.
  const std::optional<Message>& find_message(int64_t offset) {
    if (offset != message_offset_) {
      message_ = read_message(file_, offset);
      message_offset_ = offset;
    }
    return message_;
  }

  const Message& message_at(int64_t offset, MessageType type) {
    const std::optional<Message>& message = find_message(offset);
    if (!message || message->type != type)
      corrupt("the Arrow message at byte ", offset, " is missing or of the wrong kind");
    return *message;
  }

  bool list_next_batch() {
    for (; announced_batches_ < std::min(footer_batches_.size(), 2 * batches_.size() + kFirstAnnounced);
         ++announced_batches_) {
      announce_message(file_, footer_batches_[announced_batches_]);
    }
    const std::optional<int64_t> offset = next_batch_offset();
    if (!offset) return false;
    const Message& message = message_at(*offset, MessageType::RecordBatch);
    batches_.push_back({*offset, BatchLayout::rows_of(message.header)});
    if (__builtin_add_overflow(listed_rows_, batches_.back().rows, &listed_rows_))
      corrupt("it has impossibly many rows");
    if (stream_position_) stream_position_ = message.body.end();
    return true;
  }

  std::optional<int64_t> next_batch_offset() {
    if (!stream_position_) {
      return batches_.size() < footer_batches_.size() ? std::optional(footer_batches_[batches_.size()]) : std::nullopt;
    }
    for (int64_t& position = *stream_position_;;) {
      const std::optional<Message>& message = find_message(position);
      // Streams that were joined end to end, or a size that was zeroed, would otherwise lose rows in silence.
      if (!message && file_.size() - position > 8)
        corrupt("the stream ends at byte ", position, ", but the file goes on");
      if (!message) return std::nullopt;
      if (message->type != MessageType::Dictionary) return position;
      dictionaries_->add(*message, position);
      position = message->body.end();
    }
  }

  std::shared_ptr<const RecordBatch> record_batch(size_t index) {
    // Extending a dictionary copies it, so the deltas ahead are taken in too.
    if (dictionaries_->has_deltas() && std::has_single_bit(index)) block_rows(2 * index);
    const int64_t offset = batches_[index].offset;
    DictionaryValues values;
    for (const size_t column : selection_) dictionaries_->collect(stored_->fields[column], offset, values);
    const Message& message = message_at(offset, MessageType::RecordBatch);
    return std::make_shared<const RecordBatch>(stored_, selection_, BatchLayout(message, message.header, big_endian_),
                                               std::move(values));
  }

  ByteSource& file_;
  BufferPool& pool_;
  std::shared_ptr<const Schema> stored_;
  Schema schema_;
  bool big_endian_ = false;
  std::unique_ptr<Dictionaries> dictionaries_;
  std::vector<size_t> selection_;

  std::vector<int64_t> footer_batches_;
  size_t announced_batches_ = 0;
  /// Where a stream's next message lies. A file has none.
  std::optional<int64_t> stream_position_;
  std::vector<ListedBatch> batches_;
  int64_t listed_rows_ = 0;
  std::optional<int64_t> message_offset_;
  std::optional<Message> message_;
};

class IpcFormat final : public Format {
 public:
  std::string_view name() const override { return "arrow"; }
  std::string_view block_noun() const override { return "record batch"; }

  std::span<const std::string_view> extensions() const override {
    static constexpr std::array<std::string_view, 4> kExtensions = {".arrow", ".arrows", ".feather", ".ipc"};
    return kExtensions;
  }

  // A stream's only mark is four bytes of ones, so the size and root position after them must be plausible too.
  bool recognises(Bytes head) const override {
    if (as_text(head).starts_with(kMagic)) return true;
    return head.size() >= 12 && load<uint32_t>(head.data()) == kContinuation && load<int32_t>(&head[4]) % 4 == 0 &&
           load<int32_t>(&head[8]) > 0 && load<int32_t>(&head[8]) < load<int32_t>(&head[4]);
  }

  std::unique_ptr<Shard> open(ByteSource& file, BufferPool& pool) const override {
    return std::make_unique<IpcShard>(file, pool);
  }
};

}  // namespace

std::shared_ptr<const Format> make_format() { return std::make_shared<const IpcFormat>(); }

}  // namespace headrace::ipc
