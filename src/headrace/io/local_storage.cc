#include "headrace/io/local_storage.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/io/descriptor.h"
#include "headrace/io/local_session.h"

namespace headrace {
namespace {

class LocalStorage final : public Storage {
 public:
  std::optional<FileStatus> stat(const std::string& path) const override { return io::status_of(path); }

  std::vector<FileStatus> list(const std::string& folder) const override {
    std::vector<FileStatus> entries;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      const std::string& path = entry->path().native();
      entries.push_back(stat(path).value_or(FileStatus{.path = path, .size = -1, .identity = path}));
    }
    if (error) fail_system(concat("list ", folder), error.value());
    std::ranges::sort(entries, {}, &FileStatus::path);
    return entries;
  }

  std::unique_ptr<ReadSession> start_reading(ReadOptions options) const override {
    return io::start_local_session(std::move(options));
  }
};

}  // namespace

// There is one, so that a loader's streams share a session and its bound on open files.
std::shared_ptr<const Storage> local_storage() {
  static const auto storage = std::make_shared<const LocalStorage>();
  return storage;
}

}  // namespace headrace
