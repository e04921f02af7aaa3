#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/base/buffer_pool.h"
#include "headrace/base/byte_source.h"
#include "headrace/column/builder.h"
#include "headrace/column/schema.h"

// The seam to file formats. A file opens as a Shard, which lists Blocks, whose columns open as Cursors.
// A format says which bytes it needs and decodes them. It opens no file and starts no thread.
// Sources and pools outlive whatever is opened on them.
namespace headrace {

/// A position in one column of one block. Callers stay within the block's rows.
class Cursor {
 public:
  virtual ~Cursor() = default;
  virtual void skip(int64_t rows) = 0;
  /// `into` has the column's type, perhaps with wider offsets.
  virtual void read(int64_t rows, ArrayBuilder& into) = 0;
};

/// Rows worth fetching alone: a row group or a record batch. Thread-safe.
/// Columns are numbered by their place in the shard's selection.
class Block {
 public:
  virtual ~Block() = default;
  /// The bytes of the selected columns.
  virtual std::vector<ByteRange> ranges() const = 0;
  /// An estimate from metadata alone, which is low for dictionary-encoded strings.
  virtual int64_t decoded_bytes(size_t column) const = 0;
  virtual std::unique_ptr<Cursor> open(size_t column, ByteSource& source, BufferPool& pool) const = 0;
};

/// Some of a block's or a file's rows.
struct BlockExtent {
  int64_t first_row = 0;
  int64_t rows = 0;
};

/// A block that holds `extent` of another's rows.
struct BlockPart {
  std::shared_ptr<const Block> block;
  BlockExtent extent;
};

/// What reading a column costs, measured on one block.
struct ColumnCost {
  double bytes_per_row = 0;
  /// What an open cursor holds, and so what opening one in the middle of a block may decode in vain.
  int64_t cursor_bytes = 0;
  /// Whether the first column to read some rows decodes them for all, while the others wait.
  bool is_decoded_with_others = false;
};

struct ColumnStorage {
  int64_t stored_bytes = 0;
  int64_t uncompressed_bytes = 0;
  std::set<std::string> codecs;
  std::set<std::string> encodings;
};

/// How a file was written, for people to read.
struct ShardDescription {
  std::string variant;
  std::string writer;
  std::vector<ColumnStorage> columns;
};

class SchemaLearner;

/// One file. It parses only as much metadata as each call needs. Not thread-safe.
class Shard {
 public:
  virtual ~Shard() = default;

  /// Without encodings.
  virtual const Schema& schema() const = 0;
  virtual int64_t count_rows() = 0;
  /// Whether another library decodes this column of the schema.
  virtual bool is_delegated(size_t /*column*/) const { return false; }

  /// These two are for shards that state no schema. The first shows about `bytes` of the first records. The second
  /// gives the shard a schema; see RecordFormat::make_decoder for `is_every_column`.
  virtual void teach(SchemaLearner& /*learner*/, int64_t /*bytes*/) {}
  virtual void assume(const Schema& /*schema*/, bool /*is_every_column*/) {}

  /// Chooses columns of the schema. Call it once, before any of the calls below.
  virtual void select(std::vector<size_t> columns) = 0;
  /// Nothing past the last block. Blocks may be empty.
  virtual std::optional<int64_t> block_rows(size_t index) = 0;
  /// These three take a block that block_rows has found.
  virtual std::shared_ptr<const Block> block(size_t index) = 0;
  /// For random access: a part that holds these rows of the block, and whose cursors read and decode little else.
  /// It is opened on the file itself, with no fetch. Its block is null if the format has no such way.
  virtual BlockPart part(size_t /*index*/, BlockExtent /*rows*/) { return {}; }
  virtual std::vector<ColumnCost> measure(size_t index) = 0;
  virtual ShardDescription describe() = 0;
  /// Checks whatever reading every block does not, such as a hash of the whole file.
  virtual void check_whole() {}
  /// Whether a block can be reached only by way of all those before it.
  virtual bool is_sequential() const { return false; }
};

/// What the user says of files that do not describe themselves.
struct FormatOptions {
  std::optional<Schema> schema;
  /// Such as "delimiter", by the name of the argument of `headrace.open`.
  std::map<std::string, std::string> settings;
};

class Manifest;
class RecordFormat;

class Format {
 public:
  virtual ~Format() = default;

  virtual std::string_view name() const = 0;
  /// How messages refer to one of its blocks.
  virtual std::string_view block_noun() const = 0;
  virtual std::span<const std::string_view> extensions() const = 0;
  /// Whether opening a cursor and skipping to any row costs next to nothing, once one has been opened on the block.
  virtual bool has_random_access() const { return false; }
  /// Looks at a file's first kMagicBytes, or all of a shorter one.
  virtual bool recognises(Bytes head) const = 0;
  virtual std::unique_ptr<Shard> open(ByteSource& file, BufferPool& pool) const = 0;
  /// Opens a file of which a manifest or an index has kept notes. They may be empty.
  virtual std::unique_ptr<Shard> open_with_notes(ByteSource& file, BufferPool& pool, std::string_view /*notes*/) const {
    return open(file, pool);
  }
  /// Whether a file has its index in another beside it, and so is opened by `open_pair`.
  virtual bool has_companion() const { return false; }
  virtual std::unique_ptr<Shard> open_pair(ByteSource& /*file*/, ByteSource& /*companion*/) const { return nullptr; }
  /// Null unless its shards hold records that state no schema.
  virtual std::shared_ptr<SchemaLearner> start_learning() const { return nullptr; }
  /// Null unless the format has one. See manifest.h.
  virtual const Manifest* manifest() const { return nullptr; }
  /// Null unless its files are records end to end. Such files are scanned, and never opened. See record_format.h.
  virtual const RecordFormat* records() const { return nullptr; }
  /// The format to use in place of this one, or null if the options do not concern it.
  virtual std::shared_ptr<const Format> with_options(const FormatOptions& /*options*/) const { return nullptr; }

  static constexpr int64_t kMagicBytes = 16;
};

using Formats = std::vector<std::shared_ptr<const Format>>;

}  // namespace headrace
