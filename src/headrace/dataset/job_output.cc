#include "headrace/dataset/job_output.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>

#include "headrace/base/error.h"
#include "headrace/dataset/found_file.h"
#include "headrace/io/url.h"

namespace headrace::job_output {
namespace {

constexpr std::string_view kMarker = "UNFINISHED.";
constexpr std::string_view kVersionPrefix = "version=";
constexpr std::string_view kKnownVersion = "version=1";
constexpr std::string_view kEnding = "finished=";
constexpr size_t kFewestDigits = 5;

struct Ending {
  size_t shards = 0;
  std::string suffix;

  std::string shard_name(size_t index) const {
    const size_t digits = std::max(kFewestDigits, std::to_string(shards - 1).size());
    const std::string number = std::to_string(index);
    return concat("part-", std::string(digits - number.size(), '0'), number, suffix);
  }
};

bool is_shard_stem(const std::string& stem) {
  constexpr std::string_view kPrefix = "part-";
  return stem.starts_with(kPrefix) && stem.find_first_not_of("0123456789", kPrefix.size()) >= stem.find('.');
}

[[noreturn]] void refuse_unfinished(const std::string& folder) {
  throw Error(ErrorKind::Corrupt, concat(folder, ": this output is not finished"),
              "run the command that writes it again, or see `headrace status`");
}

Ending read_ending(const Storage& storage, const std::string& folder, const FileStatus& records) {
  std::optional<Ending> ending;
  for (const FileStatus& record : storage.list(records.path)) {
    const std::string name = name_of(record);
    if (name.starts_with(kVersionPrefix) && name != kKnownVersion) {
      throw Error(ErrorKind::Unsupported, concat(folder, ": its records are of another format (", name, ")"),
                  "upgrade Headrace");
    }
    if (!name.starts_with(kEnding)) continue;
    size_t shards = 0;
    const auto [comma, error] = std::from_chars(name.data() + kEnding.size(), name.data() + name.size(), shards);
    if (error == std::errc() && *comma == ',') ending = Ending{shards, concat(".", comma + 1)};
  }
  if (!ending) refuse_unfinished(folder);
  return *ending;
}

// A name is UNIT,FIRST and then ROWS-BYTES-FINGERPRINT for each of some shards. Nothing for any other.
std::vector<uint64_t> numbers_in(std::string_view name) {
  std::vector<uint64_t> numbers;
  for (const char* next = name.begin();; ++next) {
    const auto [end, error] = std::from_chars(next, name.end(), numbers.emplace_back());
    if (error != std::errc()) return {};
    if (end == name.end()) return numbers.size() % 3 == 2 ? numbers : std::vector<uint64_t>();
    next = end;
  }
}

}  // namespace

void require_whole(const Storage& storage, const FileStatus& folder, std::span<const FileStatus> entries) {
  const FileStatus* records = find_entry(entries, kRecords);
  if (records == nullptr || !records->is_directory) return;
  const Ending ending = read_ending(storage, folder.path, *records);
  // The entries are older than the ending, so this also catches a listing made while shards were being placed.
  if (std::ranges::any_of(entries, [](const FileStatus& entry) { return name_in(entry).starts_with(kMarker); })) {
    refuse_unfinished(folder.path);
  }
  for (size_t index = 0; index < ending.shards; ++index) {
    const std::string name = ending.shard_name(index);
    if (find_entry(entries, name) != nullptr) continue;
    throw Error(ErrorKind::Corrupt, concat(folder.path, ": ", name, " is missing, of ", ending.shards, " shards"),
                "run the command that wrote it again, or delete its _headrace folder to read what is left");
  }
}

void require_finished(const Storage& storage, const std::filesystem::path& file) {
  // Whoever may read one remote file need not be allowed to look around it.
  if (is_url(file.native()) && !is_shard_stem(file.stem())) return;
  const std::filesystem::path folder = file.parent_path();
  const std::optional<FileStatus> records = storage.stat(folder / kRecords);
  if (records && records->is_directory) read_ending(storage, folder, *records);
}

std::optional<FoundIndex> read_index(const Storage& storage, const std::filesystem::path& folder) {
  const std::optional<FileStatus> records = storage.stat(folder / kRecords);
  if (!records || !records->is_directory) return std::nullopt;
  const Ending ending = read_ending(storage, folder, *records);
  const std::optional<FileStatus> status = storage.stat(folder / kRecords / "index");
  if (!status || !status->is_directory) return std::nullopt;
  std::vector<std::vector<uint64_t>> names;
  for (const FileStatus& record : storage.list(status->path)) names.push_back(numbers_in(name_in(record)));
  std::ranges::sort(names);

  FoundIndex found{.status = *status};
  std::vector<IndexEntry>& entries = found.index.entries;
  for (const std::vector<uint64_t>& numbers : names) {
    for (size_t at = 2; at < numbers.size(); at += 3) {
      const auto rows = static_cast<int64_t>(numbers[at]);
      // A shard without rows is published only where there is no other.
      if (rows <= 0) continue;
      entries.push_back({.path = ending.shard_name(entries.size()),
                         .size = static_cast<int64_t>(numbers[at + 1]),
                         .record = {.rows = rows, .fingerprint = numbers[at + 2]}});
    }
  }
  return !entries.empty() && entries.size() == ending.shards ? std::optional(std::move(found)) : std::nullopt;
}

}  // namespace headrace::job_output
