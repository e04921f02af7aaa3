#include "headrace/dataset/records/counting.h"

#include <algorithm>
#include <deque>
#include <map>
#include <thread>

#include "headrace/base/thread_stop.h"
#include "headrace/dataset/file_names.h"
#include "headrace/dataset/reading_threads.h"
#include "headrace/dataset/records/line_span.h"
#include "headrace/dataset/records/restart_points.h"
#include "headrace/dataset/records/run_reader.h"
#include "headrace/dataset/records/sampling.h"
#include "headrace/io/mapped_file.h"
#include "headrace/io/url.h"

namespace headrace {
namespace {

constexpr int64_t kPartBytes = 16 * LineSpan::kBytes;
constexpr Fetching kCountingFetching{.ahead_bytes = 8 * kMiB};
/// Each part holds what it has learned until its round is over.
constexpr size_t kPartsInRound = 1024;

/// Some bytes of a file, and what was found in them. Of a file that cannot be split, the first part takes all.
struct Part {
  FoundFile* file = nullptr;
  ByteRange range;
  RestartPoints restarts;
  std::unique_ptr<SchemaLearner> learner;
};

class RecordCounter {
 public:
  RecordCounter(ScopedSession& session, const Poll& poll, Counter* bytes_read)
      : session_(session), poll_(poll), bytes_read_(bytes_read) {}

  void count(std::span<Part> parts) {
    const bool is_remote = std::ranges::any_of(parts, [](const Part& part) { return is_url(part.file->status.path); });
    parallel_for(parts.size(), threads_to_decode(is_remote), [&](size_t index) { count_part(parts[index]); }, poll_);
  }

 private:
  void count_part(Part& part) {
    const std::string& path = part.file->status.path;
    const std::shared_ptr<const RecordFile> file = at_place([&] { return open(part); }, path);
    // The check that follows a reading in place names the file by itself.
    const auto count = [&] { at_place([&] { count_opened(file, part); }, path); };
    file->is_mappable_text() ? io::read_in_place(count) : count();
  }

  std::shared_ptr<const RecordFile> open(Part& part) {
    const FoundFile& found = *part.file;
    auto file = std::make_shared<const RecordFile>(found.status.path, found.record.kind->format,
                                                   session_.open(found.status), session_.pool());
    part.restarts.is_compressed = file->wrapping() != Wrapping::None;
    if (found.record.kind->needs_learning) part.learner = file->format().start_learning();
    return file;
  }

  void count_opened(const std::shared_ptr<const RecordFile>& file, Part& part) {
    if (file->can_be_split()) {
      count_lines(file, part);
    } else if (part.range.offset == 0) {
      RunReader reader(*file, {.ahead_bytes = kCountingFetching.ahead_bytes, .is_in_place = file->is_mappable_text()});
      for (int64_t position = 0; const std::optional<RecordRun> run = reader.next();) {
        if (!add(*run, reader.stored_position() - std::exchange(position, reader.stored_position()), part)) return;
      }
    }
  }

  void count_lines(const std::shared_ptr<const RecordFile>& file, Part& part) {
    const auto from = [&](int64_t offset, int64_t size) {
      return ByteRange{offset, std::min(size, part.range.end() - offset)};
    };
    std::deque<LineSpan> spans;
    int64_t fetched_to = part.range.offset;
    for (int64_t offset = part.range.offset; offset < part.range.end(); offset += kPortionBytes) {
      if (offset % LineSpan::kBytes == 0 && !spans.empty()) spans.pop_front();
      for (; fetched_to < std::min(offset + kCountingFetching.ahead_bytes, part.range.end());
           fetched_to += LineSpan::kBytes) {
        spans.emplace_back(file, from(fetched_to, LineSpan::kBytes), kCountingFetching.next_use);
      }
      const ByteRange portion = from(offset, kPortionBytes);
      if (!add(spans.front().read(portion), portion.size, part)) return;
    }
  }

  /// False if the caller has given up.
  bool add(const RecordRun& run, int64_t stored_bytes, Part& part) {
    part.restarts.add(run);
    if (part.learner) part.learner->learn(run.records);
    if (bytes_read_ != nullptr) bytes_read_->add(stored_bytes);
    if (poll_ && std::this_thread::get_id() == caller_) poll_();
    return !is_thread_stopping();
  }

  ScopedSession& session_;
  const Poll& poll_;
  Counter* bytes_read_;
  std::thread::id caller_ = std::this_thread::get_id();
};

std::vector<Part> plan_parts(std::span<FoundFile> files) {
  std::vector<Part> parts;
  for (FoundFile& file : files) {
    const RecordFormat* format = file.record.kind->format->records();
    if (format == nullptr || !file.record.notes.empty()) continue;
    const int64_t size = file.status.size;
    const int64_t step = format->has_lines() && !is_named_compressed(file.status.path) ? kPartBytes : size;
    parts.push_back({&file, {0, std::min(step, size)}});
    for (int64_t offset = step; offset < size; offset += step) {
      parts.push_back({&file, {offset, std::min(step, size - offset)}});
    }
  }
  return parts;
}

using Learners = std::map<const Format*, std::unique_ptr<SchemaLearner>>;

void take_learners(std::span<Part> parts, Learners& learners) {
  for (Part& part : parts) {
    std::unique_ptr<SchemaLearner> own = std::move(part.learner);
    if (!own) continue;
    std::unique_ptr<SchemaLearner>& learner = learners[part.file->record.kind->format.get()];
    if (learner) {
      at_place([&] { learner->merge(*own); }, part.file->status.path);
    } else {
      learner = std::move(own);
    }
  }
}

void learn_kinds(std::span<FoundFile> files, const Learners& learners) {
  for (const std::vector<FoundFile*>& group : group_for_learning(files)) {
    const SchemaLearner& learner = *learners.at(group[0]->record.kind->format.get());
    set_schema(group, at_place([&] { return learner.schema(); }, group[0]->status.path), /*needs_learning=*/false);
  }
}

}  // namespace

void count_records(std::span<FoundFile> files, const FormatOptions& options, ScopedSession& session, const Poll& poll,
                   Counter* bytes_read) {
  std::vector<Part> parts = plan_parts(files);
  Learners learners;
  for (std::span<Part> left = parts; !left.empty();) {
    const std::span<Part> round = left.first(std::min(left.size(), kPartsInRound));
    RecordCounter(session, poll, bytes_read).count(round);
    take_learners(round, learners);
    left = left.subspan(round.size());
  }
  for (auto part = parts.begin(); part != parts.end();) {
    FoundFile& file = *part->file;
    RestartPoints restarts{hash_settings(options), part->restarts.is_compressed};
    for (; part != parts.end() && part->file == &file; ++part) {
      restarts.points.insert(restarts.points.end(), part->restarts.points.begin(), part->restarts.points.end());
    }
    at_place([&] { check_record_count(restarts.count_rows(), file.record.rows); }, file.status.path);
    file.record.rows = restarts.count_rows();
    file.record.notes = restarts.to_notes();
  }
  learn_kinds(files, learners);
}

}  // namespace headrace
