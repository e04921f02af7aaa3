#pragma once

#include <memory>

#include "headrace/base/bytes.h"
#include "headrace/io/descriptor.h"

namespace headrace::io {

/// Maps parts of files, private and writable. Thread-safe.
///
/// The last holder of a mapping is usually the training loop, which should not pay for unmapping. So while the mapper
/// lives, dropped mappings wait for `unmap_dropped`. Mappings may outlive it, and are then unmapped at once.
class Mapper {
 public:
  Mapper();
  ~Mapper();
  Mapper(const Mapper&) = delete;
  Mapper& operator=(const Mapper&) = delete;

  /// The range starts on a multiple of kHugePage, and so will its address, so that a huge page in the page cache
  /// takes one entry to map. Null if the system refuses.
  std::shared_ptr<uint8_t> map(const Descriptor& file, ByteRange range);
  void unmap_dropped();
  /// Unmaps at least this many bytes of one, or else all of it.
  void unmap_dropped(int64_t bytes);

 private:
  class Dropped;
  std::shared_ptr<Dropped> dropped_;
};

/// Takes a mapped page's fault, and unlike a load raises no signal if the file has lost the page. False if it failed.
bool touch_page(uint8_t* page);

}  // namespace headrace::io
