#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "headrace/base/process.h"
#include "headrace/io/descriptor.h"

namespace headrace::io {

/// Keeps the most recently used descriptors open, within a small share of the process's limit.
/// Files are told apart by the address of their status. Thread-safe.
class DescriptorCache {
 public:
  DescriptorCache();

  /// The descriptor stays open while it is held, so hold it only for one operation.
  std::shared_ptr<const Descriptor> borrow(const FileStatus& file, Access access);
  void forget(const FileStatus& file);
  void clear();

 private:
  struct Entry {
    const FileStatus* file;
    Access access;
    std::shared_ptr<const Descriptor> descriptor;
  };

  std::shared_ptr<const Descriptor> find(const FileStatus& file, Access access);

  OwningProcess owner_;
  size_t capacity_;
  std::mutex mutex_;
  /// The most recently used comes first, so a search usually ends at once.
  std::vector<Entry> entries_;
};

}  // namespace headrace::io
