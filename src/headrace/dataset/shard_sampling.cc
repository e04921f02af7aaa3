#include "headrace/dataset/shard_sampling.h"

#include <algorithm>

#include "headrace/dataset/records/sampling.h"
#include "headrace/format/record_format.h"

namespace headrace {
namespace {

/// Files up to this size in all are learned whole, if they decompress to no more than usual.
constexpr int64_t kSmallBytes = 4 * kMiB;
constexpr int64_t kMostLearnedBytes = 8 * kSmallBytes;
constexpr size_t kSampledFiles = 4;
constexpr int64_t kLearnedBytes = 512 * kKiB;

Schema learn(std::vector<FoundFile*> files, bool skips_bad, ScopedSession& session, const Poll& poll) {
  const Format& format = *files[0]->record.kind->format;
  std::erase_if(files, [](const FoundFile* file) { return file->record.rows == 0; });
  int64_t stored = 0;
  for (const FoundFile* file : files) stored += file->status.size;
  const bool is_small = stored <= kSmallBytes;
  std::vector<std::shared_ptr<SchemaLearner>> learners(is_small ? files.size() : std::min(files.size(), kSampledFiles));
  const auto learn_file = [&](size_t index) {
    const FileStatus& file = files[index * (files.size() - 1) / std::max<size_t>(learners.size() - 1, 1)]->status;
    learners[index] = format.start_learning();
    const auto teach = [&] {
      const std::shared_ptr<File> bytes = session.open(file);
      format.open(*bytes, session.pool())->teach(*learners[index], is_small ? kMostLearnedBytes : kLearnedBytes);
    };
    try {
      at_place(teach, file.path);
    } catch (const Error& error) {
      // Reading meets it again, and counts its rows.
      if (!skips_bad || error.kind() != ErrorKind::Corrupt) throw;
    }
  };
  parallel_for(learners.size(), kSampledFiles, learn_file, poll);
  const std::shared_ptr<SchemaLearner> all = format.start_learning();
  for (const std::shared_ptr<SchemaLearner>& learner : learners) all->merge(*learner);
  return all->schema();
}

}  // namespace

void sample_shards(std::span<FoundFile> files, const OpenOptions& options, ScopedSession& session, const Poll& poll) {
  std::vector<FoundFile*> unstated;
  for (FoundFile& file : files) {
    if (file.record.kind->format->start_learning()) unstated.push_back(&file);
  }
  if (unstated.empty()) return;
  const std::optional<Schema>& stated = options.format_options.schema;
  set_schema(unstated, stated ? *stated : learn(unstated, options.skip_bad > 0, session, poll),
             /*needs_learning=*/false);
}

}  // namespace headrace
