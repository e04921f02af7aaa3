#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/base/error.h"
#include "headrace/column/builder.h"
#include "headrace/column/schema.h"
#include "headrace/format/format.h"

// The seam to formats that are records end to end, with no index: lines, TFRecords, tar. The dataset layer reads and
// decompresses a file, and the format frames and decodes the bytes. Errors name the cause, and callers add the place.
namespace headrace {

/// A record that could not be decoded.
struct BadRecord {
  /// Among those that were given.
  size_t index = 0;
  Error error;
};

/// Works out a schema from the records that it is shown. For one thread at a time.
class SchemaLearner {
 public:
  virtual ~SchemaLearner() = default;
  /// Passes over bad records, which decoding reports.
  virtual void learn(std::span<const Bytes> records) = 0;
  /// Takes in what another learner of this format has seen, as if those records came after its own.
  virtual void merge(const SchemaLearner& later) = 0;
  /// A column with no value so far has the null type.
  virtual Schema schema() const = 0;
};

/// Decodes some columns. Thread-safe.
class RecordDecoder {
 public:
  virtual ~RecordDecoder() = default;
  /// Gives one array for each column, with a row for each record that is not added to `bad`.
  virtual std::vector<Array> decode(std::span<const Bytes> records, BufferPool& pool,
                                    std::vector<BadRecord>& bad) const = 0;
  /// The same, but a column of large values may be views of `stored`, in which the records lie.
  virtual std::vector<Array> decode_in_place(std::span<const Bytes> records, const Buffer& /*stored*/, BufferPool& pool,
                                             std::vector<BadRecord>& bad) const {
    return decode(records, pool, bad);
  }
};

/// What the first bytes of a file say.
struct FileStart {
  /// Those that come before the records: a byte-order mark, a header.
  int64_t skipped_bytes = 0;
  /// What frames and decodes this file, if that depends on its header. Learners of all files must merge.
  std::shared_ptr<const RecordFormat> format;
};

/// Bytes that are handed to it, records too, are followed by BufferPool::kSlack readable ones.
class RecordFormat {
 public:
  virtual ~RecordFormat() = default;

  /// Whether every line feed ends a record, so that reading may start anywhere and errors can name a line.
  virtual bool has_lines() const { return false; }
  /// Whether errors name a line, though a record may span several. Such a format stays within bytes that change, too.
  virtual bool is_text() const { return has_lines(); }
  /// Whether its decoders have a `decode_in_place`, and stay within bytes that change while they are framed or decoded.
  virtual bool has_blobs() const { return false; }
  /// See Format::recognises. It is asked about a file as it is stored, and then about what that decompresses to.
  /// Once the format is chosen, it is shown a few kilobytes, to tell a plain file from a compressed one.
  virtual bool recognises(Bytes /*head*/) const { return false; }

  /// How much of each file `read_start` needs, up to 256 KiB.
  virtual int64_t head_bytes() const { return 4 * kKiB; }
  /// Looks at a file's first `head_bytes()`, decompressed, or all of a shorter one.
  virtual FileStart read_start(Bytes /*head*/) const { return {}; }

  /// Appends the whole records at the start of `bytes`, as stored, and returns how many bytes they and what lies
  /// between them take. With `is_end`, nothing follows, and a remainder is a record or an error. After an error,
  /// `records` holds those before it. Framing may start again at any record's first byte.
  virtual int64_t frame(Bytes bytes, bool is_end, std::vector<Bytes>& records) const = 0;
  /// The same for bytes that end where a record starts or the file ends.
  virtual void frame_block(Bytes bytes, std::vector<Bytes>& records) const { frame(bytes, /*is_end=*/true, records); }

  /// Whether a learner knows the schema before it is shown a record.
  virtual bool has_fixed_schema() const { return false; }
  virtual std::unique_ptr<SchemaLearner> start_learning() const = 0;
  /// With `is_every_column`, a value that none of the columns would hold is an error, so that nothing is lost unseen.
  virtual std::unique_ptr<RecordDecoder> make_decoder(const Schema& columns, bool is_every_column) const = 0;
};

/// Registers a RecordFormat. A format that has a manifest derives from it.
class RecordFileFormat : public Format {
 public:
  using MakeRecords = std::function<std::shared_ptr<const RecordFormat>(const FormatOptions&)>;

  /// The name and the extensions are literals. A compression's extension, or "-00001-of-00008", may follow one.
  RecordFileFormat(std::string_view name, std::vector<std::string_view> extensions, MakeRecords make,
                   const FormatOptions& options = {})
      : name_(name), extensions_(std::move(extensions)), make_(std::move(make)), records_(make_(options)) {}

  std::string_view name() const override { return name_; }
  std::string_view block_noun() const override { return "block"; }
  std::span<const std::string_view> extensions() const override { return extensions_; }
  bool recognises(Bytes head) const override { return records_->recognises(head); }
  const RecordFormat* records() const override { return records_.get(); }

  std::unique_ptr<Shard> open(ByteSource& /*file*/, BufferPool& /*pool*/) const override {
    fail(ErrorKind::Internal, "a file of records has no index to open");
  }

  std::shared_ptr<const Format> with_options(const FormatOptions& options) const override {
    return std::make_shared<const RecordFileFormat>(name_, extensions_, make_, options);
  }

 private:
  std::string_view name_;
  std::vector<std::string_view> extensions_;
  MakeRecords make_;
  std::shared_ptr<const RecordFormat> records_;
};

}  // namespace headrace
