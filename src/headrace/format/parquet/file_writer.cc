// A file is "PAR1", its row groups, the footer, the footer's size and "PAR1". Only the footer holds offsets, so a row
// group can move once those are rewritten. The numbers in this file are field ids from parquet.thrift.
#include "headrace/format/parquet/file_writer.h"

#include <algorithm>
#include <array>

#include "headrace/format/parquet/footer.h"
#include "headrace/format/parquet/thrift_writer.h"

namespace headrace::parquet {
namespace {

constexpr int64_t kMagicBytes = std::ssize(kMagic);
constexpr int64_t kClosingBytes = 4 + kMagicBytes;

Bytes footer_of(Bytes file) {
  const int64_t end = std::ssize(file) - kClosingBytes;
  if (end < kMagicBytes || load<uint32_t>(&file[end]) > end - kMagicBytes) corrupt("not a Parquet file");
  return file.first(end).last(load<uint32_t>(&file[end]));
}

// Copies encoded metadata, but for the values that the caller replaces as it reads.
class Rewriter {
 public:
  explicit Rewriter(Bytes source) : source_(as_text(source)), reader_(source) {}

  ThriftReader& reader() { return reader_; }

  /// Copies up to the reader's position. What `read` then passes over is left out.
  template <class Read>
  ThriftWriter& replace(const Read& read) {
    copy_.verbatim(source_.substr(copied_, reader_.consumed() - copied_));
    read();
    copied_ = reader_.consumed();
    return copy_;
  }

  /// The copy since the last call.
  std::string take() {
    return replace([] {}).take();
  }

 private:
  std::string_view source_;
  ThriftReader reader_;
  ThriftWriter copy_;
  int64_t copied_ = 0;
};

std::string move_row_group(const EncodedBlock& block, int64_t offset, int64_t ordinal) {
  Rewriter rewriter(as_bytes(block.index_entry));
  ThriftReader& reader = rewriter.reader();
  const auto move_or_skip = [&](ThriftField field, bool is_offset) {
    if (!is_offset) {
      reader.skip(field);
      return;
    }
    int64_t old = 0;
    ThriftWriter& copy = rewriter.replace([&] { old = reader.integer(field); });
    // 0 stands for no offset.
    copy.integer(old == 0 ? 0 : old - block.assumed_offset + offset);
  };
  const auto move_chunk = [&](ThriftField field) {
    if (field.id == 3) {
      reader.fields(field, [&](ThriftField part) { move_or_skip(part, part.id >= 9 && part.id <= 11); });
    } else {
      move_or_skip(field, field.id == 2);
    }
  };
  reader.fields([&](ThriftField field) {
    if (field.id == 1) {
      for (int64_t left = reader.list(field); left > 0; --left) reader.fields(move_chunk);
    } else if (field.id == 7) {
      rewriter.replace([&] { reader.skip(field); }).integer(static_cast<int16_t>(ordinal));
    } else {
      move_or_skip(field, field.id == 5);
    }
  });
  return rewriter.take();
}

// The footer from the value of its row count up to its first row group.
std::string encode_counts(int64_t rows, int64_t row_groups) {
  ThriftWriter writer;
  writer.integer(rows);
  // The id is relative to the row count's.
  writer.field(1, ThriftType::List).list(ThriftType::Struct, row_groups);
  return writer.take();
}

class FileWriter final : public ShardWriter {
 public:
  FileWriter(const FooterFrame& frame, ByteSink& sink) : head_(frame.head), tail_(frame.tail), sink_(sink) {
    sink_.write(as_bytes(kMagic));
  }

  int64_t size_with(const EncodedBlock& block) const override {
    const int64_t offset = round_up(sink_.size(), block.alignment);
    const int64_t end = offset + block.size();
    const std::string counts = encode_counts(rows_ + block.rows, row_groups_ + 1);
    return end + footer_bytes(counts) + std::ssize(move_row_group(block, offset, row_groups_)) + kClosingBytes;
  }

  void append(const EncodedBlock& block) override {
    sink_.write(as_bytes(std::string(round_up(sink_.size(), block.alignment) - sink_.size(), '\0')));
    entries_ += move_row_group(block, sink_.size(), row_groups_++);
    rows_ += block.rows;
    block.write_to(sink_);
  }

  void finish() override {
    const std::string counts = encode_counts(rows_, row_groups_);
    if (footer_bytes(counts) > INT32_MAX) {
      throw Error(ErrorKind::Usage, "a Parquet footer cannot exceed 2 GB", "use larger blocks or smaller shards");
    }
    std::array<uint8_t, 4> size;
    store(size.data(), static_cast<uint32_t>(footer_bytes(counts)));
    for (const std::string_view part :
         std::initializer_list<std::string_view>{head_, counts, entries_, tail_, as_text(size), kMagic}) {
      sink_.write(as_bytes(part));
    }
  }

 private:
  int64_t footer_bytes(const std::string& counts) const {
    return std::ssize(head_) + std::ssize(counts) + std::ssize(entries_) + std::ssize(tail_);
  }

  std::string head_;
  std::string tail_;
  ByteSink& sink_;
  std::string entries_;
  int64_t rows_ = 0;
  int64_t row_groups_ = 0;
};

}  // namespace

FooterFrame::FooterFrame(Bytes empty_file, std::string_view writer) {
  Rewriter rewriter(footer_of(empty_file));
  ThriftReader& reader = rewriter.reader();
  reader.fields([&](ThriftField field) {
    if (field.id == 2) {
      for (int64_t left = reader.list(field); left > 0; --left) schema.push_back(parse_schema_element(reader));
    } else if (field.id == 3) {
      head = rewriter.take();
      reader.skip(field);
    } else if (field.id == 4) {
      if (reader.list(field) != 0) fail(ErrorKind::Internal, "the file that gives the schema has row groups");
      rewriter.take();
    } else if (field.id == 6 && !writer.empty()) {
      rewriter.replace([&] { reader.skip(field); }).text(writer);
    } else {
      reader.skip(field);
    }
  });
  tail = rewriter.take();
}

EncodedBlock lift_row_group(const Buffer& file) {
  const Bytes footer = footer_of(file.bytes());
  EncodedBlock block;
  block.pieces = {file.slice(kMagicBytes, footer.data() - file.data() - kMagicBytes)};
  block.assumed_offset = kMagicBytes;
  ThriftReader reader(footer);
  reader.fields([&](ThriftField field) {
    if (field.id == 3) {
      block.rows = reader.count(field);
    } else if (field.id == 4) {
      if (reader.list(field) != 1) fail(ErrorKind::Internal, "a block was not written as one row group");
      const int64_t start = reader.consumed();
      reader.skip(ThriftType::Struct);
      block.index_entry = as_text(footer.subspan(start, reader.consumed() - start));
    } else {
      reader.skip(field);
    }
  });
  return block;
}

std::unique_ptr<ShardWriter> start_file(const FooterFrame& frame, ByteSink& sink) {
  return std::make_unique<FileWriter>(frame, sink);
}

}  // namespace headrace::parquet
