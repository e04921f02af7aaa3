#pragma once

#include <cstdint>
#include <span>

#include "headrace/column/builder.h"
#include "headrace/format/mds/columns.h"

namespace headrace::mds {

/// Where one column's values lie, for a run of samples. All lie within `bytes`.
struct Values {
  Bytes bytes;
  std::span<const uint32_t> starts;
  std::span<const uint32_t> sizes;
  /// The first one's number in its shard, for messages.
  int64_t first_sample = 0;

  size_t count() const { return starts.size(); }
  Bytes operator[](size_t index) const { return bytes.subspan(starts[index], sizes[index]); }
};

void decode_values(const Column& column, const Values& values, ArrayBuilder& into);

/// The column with the narrowest type that holds these stored arrays, of which there is at least one.
Column settle_array(const Column& column, const Array& stored);

}  // namespace headrace::mds
