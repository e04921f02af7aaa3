#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "headrace/format/format.h"

// What is known of a file without opening it. A format's own manifest says it, or an index of ours.
namespace headrace {

/// What many files have in common.
struct ShardKind {
  std::shared_ptr<const Format> format;
  Schema schema;
  /// The columns that another library decodes, in ascending order.
  std::vector<size_t> delegated;
  /// Set if the manifest leaves a type open. Given one file that has rows, and its notes, this gives the true kind.
  std::function<ShardKind(ByteSource& file, BufferPool& pool, std::string_view notes)> settle;
  /// Of a record format: the schema is empty, and is to be learned from the records.
  bool needs_learning = false;
};

/// The rows of a file of a record format, unless a manifest or an index gives them.
inline constexpr int64_t kUncounted = -1;

struct ShardRecord {
  std::shared_ptr<const ShardKind> kind;
  int64_t rows = 0;
  /// Names and times are left out, so that a saved state outlives a move or a copy of the data.
  uint64_t fingerprint = 0;
  /// For Format::open_with_notes, and opaque to all else.
  std::string notes;
};

/// One of the files in which a shard may be stored.
struct StoredCopy {
  /// From the manifest's folder. It is not checked.
  std::string path;
  int64_t size = 0;
  ShardRecord record;
};

/// A file that lists a folder's shards, without which they cannot be read.
class Manifest {
 public:
  /// Takes a shard's copies, which give the same rows and blocks. The cheapest to decode comes first.
  using Visitor = std::function<void(std::span<StoredCopy> copies)>;

  virtual ~Manifest() = default;
  virtual std::string_view file_name() const = 0;
  virtual bool is_shard_name(std::string_view name) const = 0;
  /// Visits the shards in order. False if it is some other program's file of the same name.
  virtual bool read(ByteSource& file, const Visitor& visit) const = 0;
};

}  // namespace headrace
