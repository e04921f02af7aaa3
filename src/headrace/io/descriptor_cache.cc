#include "headrace/io/descriptor_cache.h"

#include <sys/resource.h>

#include <algorithm>
#include <utility>

namespace headrace::io {
namespace {

size_t share_of_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<size_t>(limit.rlim_cur / 8, 2, 64);
}

}  // namespace

DescriptorCache::DescriptorCache() : capacity_(share_of_descriptor_limit()) {}

std::shared_ptr<const Descriptor> DescriptorCache::find(const FileStatus& file, Access access) {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.file == &file && entry.access == access; });
  if (found == entries_.end()) return nullptr;
  std::rotate(entries_.begin(), found, found + 1);
  return entries_.front().descriptor;
}

std::shared_ptr<const Descriptor> DescriptorCache::borrow(const FileStatus& file, Access access) {
  if (auto cached = find(file, access)) return cached;
  // Opening and closing can wait on a network, so both happen outside the lock. Two threads may therefore open
  // the same file, and the spare entry ages out.
  auto opened = std::make_shared<const Descriptor>(file, access);
  std::shared_ptr<const Descriptor> evicted;
  const std::scoped_lock lock(mutex_);
  if (entries_.size() == capacity_) {
    evicted = std::move(entries_.back().descriptor);
    entries_.pop_back();
  }
  entries_.insert(entries_.begin(), {.file = &file, .access = access, .descriptor = opened});
  return opened;
}

void DescriptorCache::forget(const FileStatus& file) {
  if (!owner_.is_current()) return;
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [&](const Entry& entry) { return entry.file == &file; });
}

void DescriptorCache::clear() {
  const std::scoped_lock lock(mutex_);
  entries_.clear();
}

}  // namespace headrace::io
