#include "headrace/job/build_index.h"

#include "headrace/base/error.h"
#include "headrace/dataset/discovery.h"
#include "headrace/dataset/survey.h"

namespace headrace {

BuiltIndex build_index(const std::string& source, const std::optional<std::string>& format, const Storage& storage,
                       const Formats& formats, const Progress& progress) {
  const Recogniser recogniser(formats, format);
  ScopedSession session(storage);
  std::vector<FoundFile> files;
  Counter surveyed;
  const Poll poll = [&] { progress(surveyed.value(), std::max<int64_t>(std::ssize(files), 1)); };
  const std::optional<std::string> no_split;
  const Discovery discovery{storage, session, recogniser, no_split, poll, {}, /*takes_all_splits=*/true};
  files = discovery.find_files({source});
  const auto [root, pattern] = discovery.place_of(source);
  survey(files, session, recogniser, poll, &surveyed);

  BuiltIndex built{root, index_name_beside(pattern), index_name_apart(root, pattern)};
  Index index{.pattern = pattern};
  for (FoundFile& file : files) {
    ++built.files;
    built.stored_bytes += file.status.size;
    if (__builtin_add_overflow(built.rows, file.record.rows, &built.rows)) {
      corrupt(file.status.path, ": it has impossibly many rows");
    }
    if (file.record.kind->format->manifest() != nullptr) continue;
    index.entries.push_back({std::string(path_below(root, file.status)), file.status.size, std::move(file.record)});
  }
  if (!index.entries.empty()) built.contents = index.encode();
  return built;
}

}  // namespace headrace
