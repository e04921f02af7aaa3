#include "headrace/dataset/manifests.h"

#include <algorithm>

#include "headrace/base/error.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

constexpr size_t kShardsBetweenPolls = 4096;

// Without "." and doubled slashes.
std::string path_within_folder(std::string_view path) {
  const auto refuse = [&] {
    corrupt("it lists '", path.substr(0, path.find('\0')), "', which is not within its folder");
  };
  if (path.starts_with('/') || path.find('\0') != std::string_view::npos) refuse();
  std::string plain;
  for (size_t start = 0; start < path.size();) {
    const std::string_view part = path.substr(start, path.find('/', start) - start);
    if (part == "..") refuse();
    if (!part.empty() && part != ".") plain.append(plain.empty() ? "" : "/").append(part);
    start += part.size() + 1;
  }
  if (plain.empty()) refuse();
  return plain;
}

/// Looks a manifest's shards up in listings, so that none costs a request of its own.
class ShardFinder {
 public:
  ShardFinder(const Storage& storage, std::span<const FileStatus> entries) : storage_(storage) {
    listings_[""] = {.entries = entries, .is_taken = std::vector<bool>(entries.size())};
  }

  /// The best copy that exists, if one does: the cheapest to decode or, if it is remote, the smallest.
  std::optional<FoundFile> choose(std::span<StoredCopy> copies) {
    StoredCopy* best = nullptr;
    const FileStatus* status = nullptr;
    for (StoredCopy& copy : copies) {
      copy.path = path_within_folder(copy.path);
      const FileStatus* found = take(copy.path);
      if (found != nullptr && (best == nullptr || (storage_.is_remote(*found) && copy.size < best->size))) {
        best = &copy;
        status = found;
      }
    }
    if (best == nullptr) return std::nullopt;
    if (status->size != best->size) {
      throw Error(ErrorKind::Corrupt, concat(best->path, " should have ", best->size, " bytes, but has ", status->size),
                  "copy the file again from where it was written");
    }
    return FoundFile{
        .status = *status, .below_source = best->path, .is_named = true, .record = std::move(best->record)};
  }

 private:
  struct Listing {
    std::vector<FileStatus> owned;
    std::span<const FileStatus> entries;
    std::vector<bool> is_taken;
  };

  const FileStatus* take(std::string_view path) {
    const size_t name_start = path.rfind('/') + 1;
    Listing& listing = listing_of(path.substr(0, std::max<size_t>(name_start, 1) - 1));
    const FileStatus* entry = find_entry(listing.entries, path.substr(name_start));
    if (entry == nullptr || entry->is_directory || is_broken_link(*entry)) return nullptr;
    auto is_taken = listing.is_taken[entry - listing.entries.data()];
    if (is_taken) corrupt("it lists ", path, " twice");
    is_taken = true;
    return entry;
  }

  Listing& listing_of(std::string_view subfolder) {
    if (const auto known = listings_.find(subfolder); known != listings_.end()) return known->second;
    const size_t name_start = subfolder.rfind('/') + 1;
    const Listing& parent = listing_of(subfolder.substr(0, std::max<size_t>(name_start, 1) - 1));
    const FileStatus* entry = find_entry(parent.entries, subfolder.substr(name_start));
    Listing& listing = listings_[std::string(subfolder)];
    if (entry != nullptr && entry->is_directory) listing.owned = storage_.list(entry->path);
    listing.entries = listing.owned;
    listing.is_taken.resize(listing.entries.size());
    return listing;
  }

  const Storage& storage_;
  std::map<std::string, Listing, std::less<>> listings_;
};

// Each kind is settled on its file of fewest rows, since a compressed one must be read whole.
void settle_kinds(std::span<FoundFile* const> files, ScopedSession& session) {
  std::map<const ShardKind*, const FoundFile*> smallest;
  for (const FoundFile* file : files) {
    if (!file->record.kind->settle || file->record.rows == 0) continue;
    const FoundFile*& known = smallest[file->record.kind.get()];
    if (known == nullptr || file->record.rows < known->record.rows) known = file;
  }
  std::map<const ShardKind*, std::shared_ptr<const ShardKind>> settled;
  for (const auto& [kind, file] : smallest) {
    const auto settle = [&] { return kind->settle(*session.open(file->status), session.pool(), file->record.notes); };
    settled[kind] = std::make_shared<const ShardKind>(at_place(settle, file->status.path));
  }
  for (FoundFile* file : files) {
    if (const auto found = settled.find(file->record.kind.get()); found != settled.end()) {
      file->record.kind = found->second;
    }
  }
}

[[noreturn]] void fail_missing(std::span<const StoredCopy> copies) {
  std::string names;
  for (const StoredCopy& copy : copies) names += concat(names.empty() ? "" : " or ", copy.path);
  throw Error(ErrorKind::Io, concat("a shard is missing: there is no ", names), "copy the dataset again, whole");
}

}  // namespace

bool Manifests::add_shards(const FoundFile& folder, std::span<const FileStatus> entries,
                           std::vector<FoundFile>& files) const {
  return std::ranges::any_of(recogniser_.manifests(), [&](const Manifest* manifest) {
    const FileStatus* status = find_entry(entries, manifest->file_name());
    if (status == nullptr || status->is_directory || is_broken_link(*status)) return false;
    ShardFinder finder(storage_, entries);
    const size_t first = files.size();
    if (files.empty()) files.reserve(entries.size());
    const auto add_shard = [&](std::span<StoredCopy> copies) {
      if (poll_ && files.size() % kShardsBetweenPolls == 0) poll_();
      std::optional<FoundFile> shard = finder.choose(copies);
      if (!shard) fail_missing(copies);
      if (!folder.below_source.empty()) shard->below_source = folder.below_source / shard->below_source;
      files.push_back(*std::move(shard));
    };
    if (!at_place([&] { return manifest->read(*session_.open(*status), add_shard); }, status->path)) return false;
    std::vector<FoundFile*> shards;
    for (FoundFile& file : std::span(files).subspan(first)) shards.push_back(&file);
    settle_kinds(shards, session_);
    return true;
  });
}

void Manifests::resolve(std::vector<FoundFile>& files) {
  for (const Manifest* manifest : recogniser_.manifests()) {
    const auto is_loose = [&](const FoundFile& file) {
      const std::string_view name = name_in(file.status);
      return !file.record.kind && (name == manifest->file_name() || manifest->is_shard_name(name));
    };
    if (std::ranges::none_of(files, is_loose)) continue;
    for (FoundFile& file : std::exchange(files, {})) {
      if (is_loose(file) && name_in(file.status) != manifest->file_name()) {
        files.push_back(resolve_shard(file, *manifest));
      } else if (!is_loose(file) || !add_shards({.below_source = file.below_source.parent_path()},
                                                storage_.list(fs::path(file.status.path).parent_path()), files)) {
        files.push_back(std::move(file));
      }
    }
  }
}

FoundFile Manifests::resolve_shard(const FoundFile& file, const Manifest& manifest) {
  const std::string folder = fs::path(file.status.path).parent_path();
  const auto [known, is_new] = by_folder_.try_emplace(folder);
  ShardsByName& shards = known->second;
  if (is_new) {
    const std::vector<FileStatus> entries = storage_.list(folder);
    ShardFinder finder(storage_, entries);
    // Somebody who names shards may have fetched only those.
    const auto add_shard = [&](std::span<StoredCopy> copies) {
      const std::optional<FoundFile> shard = finder.choose(copies);
      for (size_t copy = 0; shard && copy < copies.size(); ++copy) shards[copies[copy].path] = *shard;
    };
    const FileStatus* status = find_entry(entries, manifest.file_name());
    if (status == nullptr ||
        !at_place([&] { return manifest.read(*session_.open(*status), add_shard); }, status->path)) {
      throw Error(ErrorKind::Corrupt,
                  concat(file.status.path, ": the ", manifest.file_name(), " that lists it is ",
                         status == nullptr ? "missing" : "damaged"),
                  "it is written last, so the dataset's writing or copying may not have finished");
    }
    std::vector<FoundFile*> all;
    for (auto& [name, shard] : shards) all.push_back(&shard);
    settle_kinds(all, session_);
  }
  const auto found = shards.find(name_of(file.status));
  if (found == shards.end()) corrupt(file.status.path, ": the ", manifest.file_name(), " beside it does not list it");
  FoundFile shard = found->second;
  shard.below_source = file.below_source.parent_path() / shard.below_source;
  return shard;
}

}  // namespace headrace
