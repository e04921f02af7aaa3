#include "headrace/dataset/survey.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "headrace/base/error.h"
#include "headrace/base/hash.h"
#include "headrace/dataset/file_names.h"
#include "headrace/dataset/reading_threads.h"
#include "headrace/dataset/records/file_stream.h"
#include "headrace/dataset/schema_matching.h"
#include "headrace/dataset/token_files.h"
#include "headrace/io/url.h"

namespace headrace {
namespace {

constexpr int64_t kSampleBytes = 4 * kKiB;

/// One copy of each kind, so that memory does not grow with files times columns. Thread-safe.
class DistinctKinds {
 public:
  /// The result may be read once every file has been added.
  std::shared_ptr<const ShardKind> add(size_t file, std::shared_ptr<const Format> format, const Shard& shard) {
    const Schema& schema = shard.schema();
    uint64_t key = hash_fields(schema.fields, hash_bytes(as_bytes(format->name())));
    std::vector<size_t> delegated;
    for (size_t column = 0; column < schema.fields.size(); ++column) {
      if (shard.is_delegated(column)) key = hash_combine(key, delegated.emplace_back(column));
    }
    const std::scoped_lock lock(mutex_);
    Entry& entry = entries_[key];
    if (file < entry.file) {
      entry.file = file;
      *entry.kind = {.format = std::move(format), .schema = schema, .delegated = std::move(delegated)};
    }
    return entry.kind;
  }

  std::shared_ptr<const ShardKind> add_records(const std::shared_ptr<const Format>& format) {
    const std::scoped_lock lock(mutex_);
    const std::shared_ptr<ShardKind>& kind = entries_[hash_bytes(as_bytes(format->name()))].kind;
    *kind = {.format = format, .needs_learning = true};
    return kind;
  }

 private:
  struct Entry {
    /// The first file of the kind. Its metadata is kept, whichever thread came first.
    size_t file = SIZE_MAX;
    std::shared_ptr<ShardKind> kind = std::make_shared<ShardKind>();
  };

  std::mutex mutex_;
  std::map<uint64_t, Entry> entries_;
};

/// The head, the middle and the tail.
std::array<ByteRange, 3> samples_of(const ByteSource& file) {
  const int64_t size = std::min(file.size(), kSampleBytes);
  const int64_t last = file.size() - size;
  return {{{0, size}, {last / 2, size}, {last, size}}};
}

/// Asks for the other samples too.
Buffer read_head(ByteSource& file) {
  for (const ByteRange sample : samples_of(file)) file.will_read(sample);
  return file.read(samples_of(file).front());
}

uint64_t fingerprint_of(ByteSource& file, Bytes head, int64_t rows) {
  uint64_t hash = hash_bytes(head, hash_combine(file.size(), rows));
  for (const ByteRange sample : samples_of(file)) {
    if (sample.offset > 0) hash = hash_bytes(file.read(sample).bytes(), hash);
  }
  return hash;
}

// Thousands of files must open at once, so only the first that is named like a file of records is looked into.
bool are_names_true(std::span<FoundFile* const> files, ScopedSession& session, const Recogniser& recogniser) {
  for (const FoundFile* file : files) {
    const std::shared_ptr<const Format> named = recogniser.record_format_of(file->below_source);
    if (!named || file->status.size <= 0) continue;
    const auto look = [&] {
      const std::shared_ptr<File> bytes = session.open(file->status);
      return recogniser.format_of(file->below_source, read_stored_head(*bytes).bytes(), *bytes, session.pool());
    };
    return at_place(look, file->status.path) == named;
  }
  return true;
}

void take_as_records(FoundFile& file, const std::shared_ptr<const Format>& format, DistinctKinds& kinds) {
  if (file.status.size == 0 && is_named_compressed(file.below_source.native())) corrupt("the file is empty");
  file.record = {.kind = kinds.add_records(format), .rows = kUncounted};
}

/// Removes the files whose names say that they hold records, and so need not be opened.
void take_by_name(std::vector<FoundFile*>& files, const Recogniser& recogniser, DistinctKinds& kinds) {
  std::erase_if(files, [&](FoundFile* file) {
    const std::shared_ptr<const Format> format = recogniser.record_format_of(file->below_source);
    if (!format || file->index || is_broken_link(file->status)) return false;
    at_place([&] { take_as_records(*file, format, kinds); }, file->status.path);
    return true;
  });
}

}  // namespace

uint64_t fingerprint_of(ByteSource& file, int64_t rows) { return fingerprint_of(file, read_head(file).bytes(), rows); }

void fail_stale(const std::string& index, std::string_view cause) {
  throw Error(ErrorKind::Corrupt, concat(cause, ", so the index ", index, " is stale"),
              "if the data was meant to change, run `headrace index` on it");
}

void check_fingerprint(ByteSource& file, int64_t rows, uint64_t fingerprint, const std::string& index) {
  if (fingerprint_of(file, rows) != fingerprint) fail_stale(index, "its contents have changed");
}

void survey(std::span<FoundFile> files, ScopedSession& session, const Recogniser& recogniser, const Poll& poll,
            Counter* surveyed) {
  std::vector<FoundFile*> unknown;
  for (FoundFile& file : files) {
    if (!file.record.kind) unknown.push_back(&file);
  }
  DistinctKinds kinds;
  if (are_names_true(unknown, session, recogniser)) take_by_name(unknown, recogniser, kinds);
  const auto read_record = [&](size_t index) {
    FoundFile& file = *unknown[index];
    if (file.index) fail_stale(*file.index, "it is new");
    if (is_broken_link(file.status)) fail(ErrorKind::Io, "it is a link that leads nowhere");
    const std::shared_ptr<File> bytes = session.open(file.status);
    const Buffer head = read_head(*bytes);
    const bool may_be_pair = recogniser.given() == nullptr || recogniser.given()->has_companion();
    const std::optional<FileStatus> companion =
        may_be_pair ? find_companion(session.storage(), file.status) : std::nullopt;
    std::shared_ptr<const Format> format =
        companion ? recogniser.format_named("megatron")
                  : recogniser.format_of(file.below_source, head.bytes(), *bytes, session.pool());
    if (format->records() != nullptr) {
      take_as_records(file, format, kinds);
      return;
    }
    const std::shared_ptr<File> beside = companion ? session.open(*companion) : nullptr;
    const std::unique_ptr<Shard> shard =
        beside ? format->open_pair(*bytes, *beside) : format->open(*bytes, session.pool());
    file.record.rows = shard->count_rows();
    file.record.fingerprint = fingerprint_of(*bytes, head.bytes(), file.record.rows);
    file.record.kind = kinds.add(index, std::move(format), *shard);
    if (surveyed != nullptr) surveyed->add(1);
  };
  const auto read_one = [&](size_t index) { at_place([&] { read_record(index); }, unknown[index]->status.path); };
  const bool is_remote = std::ranges::any_of(unknown, [](const FoundFile* file) { return is_url(file->status.path); });
  parallel_for(unknown.size(), threads_to_open(is_remote), read_one, poll);
}

}  // namespace headrace
