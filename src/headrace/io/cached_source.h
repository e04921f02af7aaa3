#pragma once

#include <cstdint>
#include <memory>

#include "headrace/io/alignment.h"
#include "headrace/io/file_handle.h"
#include "headrace/io/mapped_file.h"
#include "headrace/io/mapper.h"
#include "headrace/io/read_ahead.h"

namespace headrace::io {

/// A part of a file that is mapped, or was copied whole.
struct Window {
  ByteRange range;
  std::shared_ptr<uint8_t> data;
  /// Null for a copy. The data keeps it alive.
  MappedFile* mapped = nullptr;
  /// What mapped it. Whoever reads in place also unmaps what others have dropped.
  Mapper* mapper = nullptr;
  /// How much of it one page fault maps.
  int64_t fault_bytes = kFaultAround;
};

/// A block that is read through the page cache: in place where the window covers it and the thread may, and otherwise
/// by copying.
class CachedSource final : public ByteSource {
 public:
  /// The window may be empty. A block that is already cached needs no read-ahead.
  CachedSource(std::shared_ptr<const FileHandle> file, Window window, std::unique_ptr<ReadAhead> read_ahead);

  int64_t size() const override { return file_->size(); }
  Buffer read(ByteRange range) override;
  void will_read(ByteRange range) override;

  /// The mapping that a source reads from. Empty for any source that copies.
  static Window mapping_of(const ByteSource& source);
  /// Whether a source has found its block in the page cache, and has left it there.
  static bool is_in_page_cache(const ByteSource& source);

 private:
  std::shared_ptr<const FileHandle> file_;
  Window window_;
  std::unique_ptr<ReadAhead> read_ahead_;
};

}  // namespace headrace::io
