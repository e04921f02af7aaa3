// A stream is its schema message, its batches and an empty message. A file is "ARROW1" and two zeros, a stream, the
// footer, the footer's size and "ARROW1". A flatbuffer points only forward, so the footer's list of batches can be
// replaced by one at its end.
#include "headrace/format/ipc/file_writer.h"

#include <string_view>

#include "headrace/base/byte_writing.h"
#include "headrace/format/ipc/flatbuffer.h"

namespace headrace::ipc {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kClosingMagic = "ARROW1";
constexpr std::string_view kEndOfStream = "\xff\xff\xff\xff\0\0\0\0"sv;
constexpr int64_t kBatchAlignment = 64;
constexpr int kBatchesField = 3;

void overwrite(std::string& bytes, int64_t position, int64_t value) {
  store(reinterpret_cast<uint8_t*>(&bytes[position]), static_cast<uint32_t>(value));
}

/// All that follows the last batch.
int64_t tail_bytes(const FileFrame& frame, int64_t entry_bytes) {
  const int64_t footer = std::ssize(frame.footer) + 4 + entry_bytes + 4 + std::ssize(kClosingMagic);
  return std::ssize(kEndOfStream) + (frame.footer.empty() ? 0 : footer);
}

class BatchWriter final : public ShardWriter {
 public:
  BatchWriter(FileFrame frame, ByteSink& sink) : frame_(std::move(frame)), sink_(sink) {
    sink_.write(as_bytes(frame_.head));
  }

  int64_t size_with(const EncodedBlock& block) const override {
    return sink_.size() + block.size() + tail_bytes(frame_, std::ssize(entries_) + 8 + std::ssize(block.index_entry));
  }

  void append(const EncodedBlock& block) override {
    if (!frame_.footer.empty()) {
      append_raw(entries_, sink_.size());
      entries_ += block.index_entry;
    }
    ++batches_;
    block.write_to(sink_);
  }

  void finish() override {
    sink_.write(as_bytes(kEndOfStream));
    if (frame_.footer.empty()) return;
    std::string tail = frame_.footer;
    append_raw(tail, batches_);
    tail += entries_;
    if (std::ssize(tail) > INT32_MAX) {
      throw Error(ErrorKind::Usage, "an Arrow footer cannot exceed 2 GB", "use larger blocks or smaller shards");
    }
    append_raw(tail, static_cast<uint32_t>(tail.size()));
    sink_.write(as_bytes(tail.append(kClosingMagic)));
  }

 private:
  FileFrame frame_;
  ByteSink& sink_;
  std::string entries_;
  uint32_t batches_ = 0;
};

}  // namespace

FileFrame::FileFrame(Bytes empty_file) {
  const bool is_file = as_text(empty_file).starts_with(kClosingMagic);
  const int64_t schema_start = is_file ? 16 : 8;
  head = as_text(empty_file.first(schema_start + load<uint32_t>(&empty_file[schema_start - 4])));
  head.resize(round_up(std::ssize(head), kBatchAlignment));
  overwrite(head, schema_start - 4, std::ssize(head) - schema_start);
  if (!is_file) return;
  const size_t footer_end = empty_file.size() - kClosingMagic.size() - 4;
  footer = as_text(empty_file.first(footer_end).last(load<uint32_t>(&empty_file[footer_end])));
  const int64_t pointer = Table::root(as_bytes(footer)).locate(kBatchesField);
  if (pointer == 0) fail(ErrorKind::Internal, "the file that gives the schema has no list of batches");
  // The entries are aligned, and their count comes before them.
  footer.resize(round_up(std::ssize(footer), 8) + 4);
  overwrite(footer, pointer, std::ssize(footer) - pointer);
}

int64_t FileFrame::empty_bytes() const { return std::ssize(head) + tail_bytes(*this, 0); }

std::unique_ptr<ShardWriter> start_file(const FileFrame& frame, ByteSink& sink) {
  return std::make_unique<BatchWriter>(frame, sink);
}

}  // namespace headrace::ipc
