#include "headrace/job/build_index.h"

#include <algorithm>

#include "headrace/base/error.h"
#include "headrace/dataset/discovery.h"
#include "headrace/dataset/records/counting.h"
#include "headrace/dataset/records/sampling.h"
#include "headrace/dataset/survey.h"
#include "headrace/io/url.h"

namespace headrace {
namespace {

void index_records(std::span<FoundFile> files, const OpenOptions& options, ScopedSession& session,
                   const Progress& progress) {
  std::vector<FoundFile*> uncounted;
  int64_t total_bytes = 0;
  for (FoundFile& file : files) {
    if (file.record.rows != kUncounted) continue;
    uncounted.push_back(&file);
    total_bytes += file.status.size;
  }
  if (uncounted.empty()) return;
  Counter bytes_read;
  const Poll poll = [&] { progress(bytes_read.value(), std::max<int64_t>(total_bytes, 1)); };
  if (options.format_options.schema) sample_schemas(files, options, session, poll);
  count_records(files, options.format_options, session, poll, &bytes_read);
  const auto take_fingerprint = [&](size_t index) {
    FoundFile& file = *uncounted[index];
    file.record.fingerprint =
        at_place([&] { return fingerprint_of(*session.open(file.status), file.record.rows); }, file.status.path);
  };
  parallel_for(uncounted.size(), kRemoteThreads, take_fingerprint, poll);
}

}  // namespace

BuiltIndex build_index(const std::string& source, const OpenOptions& options, const Storage& storage,
                       const Formats& formats, const Progress& progress) {
  const Recogniser recogniser(formats, options.format, options.format_options);
  ScopedSession session(storage, IoMode::Auto);
  std::vector<FoundFile> files;
  Counter surveyed;
  const Poll poll = [&] { progress(surveyed.value(), std::max<int64_t>(std::ssize(files), 1)); };
  const std::optional<std::string> no_split;
  const Discovery discovery{storage, session, recogniser, no_split, poll, {}, /*takes_all_splits=*/true};
  files = discovery.find_files({source});
  const auto [root, pattern] = discovery.place_of(source);
  // Only a manifest has given a file its record by now.
  const auto listed = std::ranges::stable_partition(files, [](const FoundFile& file) { return !file.record.kind; });
  const std::span<FoundFile> unlisted(files.begin(), listed.begin());
  survey(unlisted, session, recogniser, poll, &surveyed);
  index_records(unlisted, options, session, progress);

  BuiltIndex built{root, index_name_beside(pattern), index_name_apart(root, pattern)};
  for (const FoundFile& file : files) {
    ++built.files;
    built.stored_bytes += file.status.size;
    if (__builtin_add_overflow(built.rows, std::max<int64_t>(file.record.rows, 0), &built.rows)) {
      corrupt(file.status.path, ": it has impossibly many rows");
    }
  }
  Index index{.pattern = pattern};
  for (FoundFile& file : unlisted) {
    index.entries.push_back({std::string(path_below(root, file.status)), file.status.size, std::move(file.record)});
  }
  if (!index.entries.empty()) built.contents = index.encode();
  return built;
}

}  // namespace headrace
