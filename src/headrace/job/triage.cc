#include "headrace/job/triage.h"

#include <map>
#include <mutex>
#include <optional>

#include "headrace/base/error.h"
#include "headrace/dataset/discovery.h"
#include "headrace/dataset/schema_matching.h"

namespace headrace {
namespace {

/// Keeps one copy of each distinct schema, so that memory does not grow with files times columns.
class SchemaJudge {
 public:
  /// Thread-safe. Returns the schema's key.
  uint64_t add(const Schema& schema) {
    const uint64_t key = hash_fields(schema.fields);
    const std::scoped_lock lock(mutex_);
    schemas_.try_emplace(key, schema);
    return key;
  }

  /// Once all are added, and for the files in order: how this one conflicts with those accepted before it.
  std::optional<std::string> find_conflict(const std::string& path, uint64_t key) {
    const auto [verdict, is_new] = conflicts_.try_emplace(key);
    if (!is_new) return verdict->second;
    accepted_.push_back({.path = path, .schema = schemas_.at(key)});
    try {
      match_columns(accepted_, std::nullopt);
    } catch (const Error& error) {
      accepted_.pop_back();
      verdict->second = to_finding(error.message(), path).cause;
    }
    return verdict->second;
  }

 private:
  std::mutex mutex_;
  std::map<uint64_t, Schema> schemas_;
  std::vector<FileColumns> accepted_;
  std::map<uint64_t, std::optional<std::string>> conflicts_;
};

struct OpenedFile {
  /// Files of records have none, since their schema is learned from them all.
  std::optional<uint64_t> schema_key;
  std::optional<std::string> fault;
};

}  // namespace

Triage triage(const std::vector<std::string>& sources, const OpenOptions& options,
              const std::shared_ptr<const Storage>& storage, const Formats& formats, const Progress& progress) {
  const Recogniser recogniser(formats, options.format, options.format_options);
  ScopedSession session(*storage);
  const Poll poll = [&] {
    if (progress) progress(0, 1);
  };
  const Discovery discovery{
      .storage = *storage, .session = session, .recogniser = recogniser, .split = options.split, .poll = poll};
  const std::vector<FoundFile> files = discovery.find_files(sources);

  const OpenOptions alone{
      .split = {}, .format = options.format, .columns = {}, .format_options = options.format_options};
  SchemaJudge judge;
  std::vector<OpenedFile> opened(files.size());
  UnitRunner runner(std::ssize(files), progress);
  runner.run(files.size(), [&](size_t index) {
    try {
      const FoundFile& file = files[index];
      if (file.record.kind) {
        opened[index].schema_key = judge.add(file.record.kind->schema);
      } else if (const Dataset dataset = Dataset::open({file.status.path}, alone, storage, formats);
                 dataset.format(0).records() == nullptr) {
        // A schema that is learned from all the files need not be that of each.
        if (!dataset.format(0).start_learning()) opened[index].schema_key = judge.add(*dataset.schema());
      } else {
        dataset.counted([&] {
          if (!runner.advance(0)) fail(ErrorKind::Internal, "the caller has given up");
        });
      }
    } catch (const Error& error) {
      opened[index].fault = error.message();
    }
    runner.advance(1);
  });

  Triage result;
  for (size_t index = 0; index < files.size(); ++index) {
    const std::string& path = files[index].status.path;
    const OpenedFile& file = opened[index];
    if (const auto fault = file.schema_key ? judge.find_conflict(path, *file.schema_key) : file.fault) {
      result.findings.push_back(to_finding_in_records(*fault, path));
    } else {
      result.good_files.push_back(path);
    }
  }
  return result;
}

}  // namespace headrace
