#include "headrace/dataset/token_files.h"

#include <algorithm>
#include <set>

#include "headrace/base/error.h"
#include "headrace/dataset/file_names.h"

namespace headrace {
namespace {

constexpr std::string_view kData = ".bin";
constexpr std::string_view kIndex = ".idx";

std::string with_extension(const std::string& path, std::string_view extension) {
  return std::filesystem::path(path).replace_extension(extension);
}

void choose_pairs(std::vector<FoundFile>& files, const Storage& storage) {
  const auto is_index = [](const FoundFile& file) { return file.status.path.ends_with(kIndex); };
  const auto is_data = [](const FoundFile& file) { return file.status.path.ends_with(kData); };
  if (std::ranges::none_of(files, is_index)) return;
  std::set<std::string> found;
  for (const FoundFile& file : files) {
    if (is_data(file)) found.insert(file.status.path);
  }
  bool has_pairs = false;
  for (FoundFile& file : files) {
    if (!is_index(file)) continue;
    const std::string data = with_extension(file.status.path, kData);
    if (found.contains(data)) {
      has_pairs = true;
    } else if (auto status = file.is_named ? storage.stat(data) : std::nullopt) {
      file.status = *std::move(status);
      file.below_source.replace_extension(kData);
    }
  }
  if (!has_pairs) return;
  // One that has lost its other half stays, so that opening it fails.
  std::erase_if(files, [&](const FoundFile& file) {
    return is_index(file) && found.contains(with_extension(file.status.path, kData));
  });
  for (FoundFile& file : files) file.is_named |= is_data(file) || is_index(file);
}

}  // namespace

void choose_token_files(std::vector<FoundFile>& files, const Storage& storage, const Recogniser& recogniser) {
  choose_pairs(files, storage);
  const Format* given = recogniser.given();
  if (given == nullptr || (given->name() != "tokens" && given->name() != "npy" && given->name() != "megatron")) return;
  const auto has_extension = [&](const FoundFile& file) {
    return std::ranges::count(given->extensions(), extension_of(file.below_source)) > 0;
  };
  if (std::ranges::none_of(files, has_extension)) return;
  for (FoundFile& file : files) file.is_named |= has_extension(file);
  std::erase_if(files, [](const FoundFile& file) { return !file.is_named; });
}

std::optional<FileStatus> find_pair_with_stem(const Storage& storage, const std::string& stem) {
  return storage.stat(concat(stem, kIndex)) ? storage.stat(concat(stem, kData)) : std::nullopt;
}

std::optional<FileStatus> find_companion(const Storage& storage, const FileStatus& file) {
  return file.path.ends_with(kData) ? storage.stat(with_extension(file.path, kIndex)) : std::nullopt;
}

}  // namespace headrace
