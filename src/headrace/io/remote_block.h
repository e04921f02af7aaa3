#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "headrace/io/range_set.h"
#include "headrace/io/remote_extents.h"

namespace headrace::io {

/// A block of a remote file. One within its memory limit is downloaded at once, in merged and parallel requests.
/// Of a larger one, the start of each range is, and the rest follows its readers.
class RemoteBlock final : public ByteSource {
 public:
  /// `file` serves what is not in the block. The settings' sizes are chosen here.
  RemoteBlock(std::shared_ptr<ByteSource> file, std::shared_ptr<RemoteObject> object, RemoteExtents::Settings settings,
              RangeSet block, int64_t memory_limit);

  int64_t size() const override { return block_.file_size(); }
  Buffer read(ByteRange range) override;
  void will_read(ByteRange range) override;

 private:
  void start();

  std::shared_ptr<ByteSource> file_;
  RangeSet block_;
  int64_t budget_;
  bool is_whole_;
  /// What is asked for before anything is read.
  std::vector<ByteRange> first_ranges_;
  RemoteExtents extents_;
  std::mutex starting_;
};

}  // namespace headrace::io
