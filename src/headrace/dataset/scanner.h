#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "headrace/dataset/dataset.h"
#include "headrace/dataset/skipped_rows.h"

// Reads a file of any format from front to back, or a part of it, without knowing how many rows it has.
// Where portions start and which rows a stretch holds depend on the file's bytes alone: not on the columns, an index,
// the storage or memory. Saved states depend on both.
namespace headrace {

namespace io {
class MappedFile;
}
class SharedRuns;

/// A part of the rows that a dataset has of one file. Stretches that tile [0, kWhole) hold each row once.
struct Stretch {
  static constexpr int64_t kWhole = int64_t{1} << 32;

  size_t file = 0;
  int64_t begin = 0;
  int64_t end = kWhole;
};

/// How many of `total` lie before a stretch's border.
inline int64_t share_of(int64_t total, int64_t border) {
  return static_cast<int64_t>(__int128_t{total} * border / Stretch::kWhole);
}

/// About a megabyte of a file's rows, perhaps none. It may outlive its scanner. For one thread at a time.
class Portion {
 public:
  virtual ~Portion() = default;
  /// Call it once. A bad row is an error, unless `skipped` takes it.
  virtual Batch decode(SkippedRows& skipped) = 0;
  /// Gives `records` without decoding them, so with any bad ones. `decode` may follow.
  virtual void read() {}
  /// The stored bytes of each decoded row of a record format. Empty for any other.
  virtual std::span<const Bytes> records() const { return {}; }
  /// The file of which decoded columns are views, if any. They keep it alive, and are read within an io::MappedReading.
  virtual io::MappedFile* viewed_file() const { return nullptr; }
  /// Frees all that `place_of` does not need.
  virtual void release() {}
  /// Of a decoded row: "a.jsonl: line 12".
  virtual std::string place_of(int64_t row) const = 0;
};

/// Does the work that must be done in order, such as decompressing, and leaves the rest to its portions. It asks for
/// bytes a little ahead. The session and the pool outlive it and its portions. For one thread at a time.
class Scanner {
 public:
  virtual ~Scanner() = default;
  /// Null at the end.
  virtual std::unique_ptr<Portion> next() = 0;
};

struct ScanOptions {
  /// Visits the stretch's blocks, or its runs of lines, in an order drawn from this, where the file allows.
  std::optional<uint64_t> shuffle_key;
  /// Portions to pass over. That costs nothing where the file can be split.
  int64_t first_portion = 0;
  NextUse next_use = kNeverAgain;
  /// How much of a remote file is on its way, beyond what is being read.
  int64_t ahead_bytes = 4 * kMiB;
  /// Lets a column of blobs be views of a mapped file. The caller then reads it only through an ArrayBuilder.
  bool leaves_blobs = false;
  /// Whether the caller looks at the bytes of Portion::records. If not, text is decoded where it is mapped.
  bool needs_records = true;
  /// Where other scanners go through a file that cannot be split at the same time, what reads it once for them all, and
  /// how many portions they may be apart.
  SharedRuns* shared_runs = nullptr;
  int64_t shared_portions = 0;
};

/// Most files are never opened before they are scanned. One that belies its name is still read rightly, if slowly.
bool seems_compressed(const Dataset& dataset, size_t file);

void check_stretch(const Dataset& dataset, Stretch stretch);

std::unique_ptr<Scanner> scan(const Dataset& dataset, Stretch stretch, const ScanOptions& options, ReadSession& session,
                              BufferPool& pool);

/// Whether a stretch of it is read without the rest. If not, each reads the whole file and takes its part of every
/// portion.
bool can_be_split(const Dataset& dataset, size_t file);

/// What can be said of a file before it is scanned.
struct ScanExtent {
  size_t file = 0;
  /// The file's size, or a slice's share of it. Positive.
  int64_t bytes = 0;
  bool can_be_split = false;
};

/// In order. Files that are known to give the dataset no row are left out.
std::vector<ScanExtent> scan_extents(const Dataset& dataset);

/// Exact for a counted dataset, and otherwise from a sample.
int64_t estimate_rows(const Dataset& dataset);
/// An estimate that an order may depend on: it is the same whether or not files of records have been counted.
int64_t nominal_rows(const Dataset& dataset);

}  // namespace headrace
