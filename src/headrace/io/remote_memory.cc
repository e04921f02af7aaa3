#include "headrace/io/remote_memory.h"

#include <algorithm>

namespace headrace::io {
namespace {

constexpr int64_t kMostMetadataBytes = 64 * kMiB;

int64_t count_bytes(const std::vector<HeldBytes>& held) {
  int64_t bytes = 0;
  for (const HeldBytes& part : held) bytes += part.bytes.size();
  return bytes;
}

}  // namespace

std::optional<std::optional<FileStatus>> RemoteMemory::status(const std::string& url) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = statuses_.find(url); known != statuses_.end()) return known->second;
  const auto folder = listings_.find(url.substr(0, url.rfind('/')));
  if (folder == listings_.end()) return std::nullopt;
  const auto entry = std::ranges::lower_bound(folder->second, url, {}, &FileStatus::path);
  const bool exists = entry != folder->second.end() && entry->path == url;
  return std::make_optional(exists ? std::optional(*entry) : std::nullopt);
}

void RemoteMemory::add_status(const std::string& url, std::optional<FileStatus> status) {
  const std::scoped_lock lock(mutex_);
  statuses_.emplace(url, std::move(status));
}

std::optional<std::vector<FileStatus>> RemoteMemory::listing(const std::string& folder) {
  const std::scoped_lock lock(mutex_);
  const auto known = listings_.find(folder);
  return known == listings_.end() ? std::nullopt : std::optional(known->second);
}

void RemoteMemory::add_listing(const std::string& folder, std::vector<FileStatus> entries) {
  const std::scoped_lock lock(mutex_);
  listings_.emplace(folder, std::move(entries));
}

std::vector<HeldBytes> RemoteMemory::metadata(const FileStatus& file) {
  const std::scoped_lock lock(mutex_);
  const auto known = metadata_.find({file.identity, file.version});
  return known == metadata_.end() ? std::vector<HeldBytes>() : known->second;
}

void RemoteMemory::keep_metadata(const FileStatus& file, std::vector<HeldBytes> held) {
  const std::pair key(file.identity, file.version);
  const std::scoped_lock lock(mutex_);
  const auto known = metadata_.find(key);
  const int64_t growth = count_bytes(held) - (known == metadata_.end() ? 0 : count_bytes(known->second));
  if (growth <= 0 || metadata_bytes_ + growth > kMostMetadataBytes) return;
  metadata_bytes_ += growth;
  metadata_[key] = std::move(held);
}

}  // namespace headrace::io
