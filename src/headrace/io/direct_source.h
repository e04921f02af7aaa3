#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "headrace/io/background_job.h"
#include "headrace/io/file_handle.h"
#include "headrace/io/range_set.h"
#include "headrace/io/ring.h"

namespace headrace::io {

/// A block that is read past the page cache, into the pool. Bytes keep the alignment that they have in the file.
class DirectSource final : public ByteSource {
 public:
  /// A block within the limit is read at once, in the background. Anything else is read on demand.
  DirectSource(std::shared_ptr<const FileHandle> file, RingPool& rings, const RangeSet& block, int64_t memory_limit);

  int64_t size() const override { return file_->size(); }
  Buffer read(ByteRange range) override;

 private:
  /// A buffer for each of these page-aligned ranges.
  std::vector<Buffer> load(const RangeSet& pages) const;

  std::shared_ptr<const FileHandle> file_;
  RingPool& rings_;
  RangeSet pages_;
  std::vector<Buffer> loaded_;
  /// Last, so that it ends before what it uses.
  std::optional<BackgroundJob> loading_;
};

}  // namespace headrace::io
