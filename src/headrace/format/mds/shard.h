#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "headrace/codec/codec.h"
#include "headrace/format/format.h"
#include "headrace/format/mds/columns.h"
#include "headrace/format/mds/hashes.h"

namespace headrace::mds {

/// What the index says of one file.
struct ShardFacts {
  /// They fit the columns: see `check`.
  uint32_t samples = 0;
  uint32_t raw_bytes = 0;
  /// The shard's, even if this file is its raw copy.
  Codec codec = Codec::None;
  bool is_raw = true;
  /// Which of hash_algorithms.
  uint8_t algorithm = 0;
  /// Empty if there is none.
  std::string digest;

  /// Throws unless that many samples of these columns fit in that many bytes.
  void check(const Columns& columns) const;

  /// Notes that only this process reads.
  std::string to_notes() const;
  static ShardFacts from_notes(std::string_view notes);
};

/// Reads nothing. The hash library outlives the shard and its blocks.
std::unique_ptr<Shard> open_shard(std::shared_ptr<const Columns> columns, ShardFacts facts, const HashLibrary& hashes,
                                  ByteSource& file);

}  // namespace headrace::mds
