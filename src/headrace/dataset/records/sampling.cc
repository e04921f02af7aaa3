#include "headrace/dataset/records/sampling.h"

#include <algorithm>
#include <atomic>
#include <map>

#include "headrace/dataset/file_names.h"
#include "headrace/dataset/partitions.h"
#include "headrace/dataset/reading_threads.h"
#include "headrace/dataset/records/run_reader.h"
#include "headrace/io/url.h"

// What is sampled follows from the files and the wanted columns alone, so every rank learns the same schema.
namespace headrace {
namespace {

// Data up to this size is learned whole. A compressed byte counts as several, and a file as some more.
constexpr int64_t kSmallBytes = 8 * kMiB;
constexpr int64_t kUsualCompression = 4;
constexpr int64_t kFileCost = 8 * kKiB;
// Small data that decompresses to more portions than this is sampled after all.
constexpr int64_t kMostSmallPortions = 256;
constexpr size_t kSampledFiles = 4;
// The search for a column's first value ends at either.
constexpr int64_t kMostSearchedRows = 2'000'000;
constexpr int64_t kMostSearchedPortions = 8192;
constexpr size_t kPortionsInRound = 16;

bool is_typed(const Field& field) {
  return field.shape.layout != Layout::Null && std::ranges::all_of(field.children, is_typed);
}

class Sampler {
 public:
  Sampler(std::span<FoundFile* const> files, const std::optional<std::vector<std::string>>& wanted,
          ScopedSession& session, const Poll& poll)
      : files_(files), wanted_(wanted), session_(session), poll_(poll) {}

  /// Returns whether it has seen every record.
  bool learn() {
    if (total_cost() <= kSmallBytes)
      return learn_files(files_, kMostSmallPortions) || (!has_wanted_types() && search());
    std::vector<FoundFile*> sampled{files_[0]};
    if (wanted_) {
      learn_files(std::exchange(sampled, {}), 0);
      if (has_wanted_types()) return false;
    }
    const size_t count = std::min(files_.size(), kSampledFiles);
    for (size_t index = 1; index < count; ++index) sampled.push_back(files_[index * (files_.size() - 1) / (count - 1)]);
    learn_files(sampled, 0);
    return !has_wanted_types() && search();
  }

  Schema schema() const { return learner_->schema(); }

 private:
  struct OpenRun {
    std::shared_ptr<const RecordFile> file;
    RecordRun run;
  };

  static int64_t cost_of(const FoundFile& file) {
    return kFileCost +
           std::min(file.status.size, kSmallBytes) * (is_named_compressed(file.status.path) ? kUsualCompression : 1);
  }

  int64_t total_cost() const {
    int64_t cost = 0;
    for (const FoundFile* file : files_) cost += cost_of(*file);
    return cost;
  }

  bool has_wanted_types() const {
    const std::vector<Field> fields = schema().fields;
    if (!wanted_) return !fields.empty() && std::ranges::all_of(fields, is_typed);
    const std::vector<Partition> partitions = partitions_of(files_[0]->below_source);
    std::map<std::string_view, const Field*> by_name;
    for (const Field& field : fields) by_name.emplace(field.name, &field);
    return std::ranges::all_of(*wanted_, [&](const std::string& name) {
      const auto field = by_name.find(name);
      return field != by_name.end() ? is_typed(*field->second)
                                    : std::ranges::count(partitions, name, &Partition::key) > 0;
    });
  }

  std::shared_ptr<const RecordFile> open(const FoundFile& file) const {
    return std::make_shared<const RecordFile>(file.status.path, file.record.kind->format, session_.open(file.status),
                                              session_.pool());
  }

  /// Calls `learn_part` in parallel, and takes in what the parts have learned, in order.
  template <class LearnPart>
  void learn_parts(size_t count, int threads, const LearnPart& learn_part) {
    std::vector<std::unique_ptr<SchemaLearner>> learners(count);
    parallel_for(count, threads, [&](size_t index) { learners[index] = learn_part(index); }, poll_);
    for (std::unique_ptr<SchemaLearner>& learner : learners) {
      if (learner_) {
        learner_->merge(*learner);
      } else {
        learner_ = std::move(learner);
      }
    }
  }

  /// Learns each file's first portion, and its share of some more. Returns whether all of them ended before that.
  bool learn_files(std::span<FoundFile* const> files, int64_t more_portions) {
    const int64_t cost = total_cost();
    std::atomic<size_t> ended = 0;
    const auto learn_file = [&](const FoundFile& found) {
      const std::shared_ptr<const RecordFile> file = open(found);
      std::unique_ptr<SchemaLearner> learner = file->format().start_learning();
      // A plain file's first portion is then one round trip.
      RunReader reader(*file, {.ahead_bytes = file->wrapping() == Wrapping::None ? kPortionBytes : 0});
      while (reader.portions() < 1 + ceil_div(more_portions * cost_of(found), cost)) {
        const std::optional<RecordRun> run = reader.next();
        if (!run) {
          ++ended;
          break;
        }
        learner->learn(run->records);
      }
      return learner;
    };
    learn_parts(files.size(), threads_to_open(is_url(files_[0]->status.path)), [&](size_t index) {
      return at_place([&] { return learn_file(*files[index]); }, files[index]->status.path);
    });
    return ended == files.size();
  }

  void learn_runs(const std::vector<OpenRun>& runs) {
    if (poll_) poll_();
    learn_parts(runs.size(), available_cores(), [&](size_t index) {
      std::unique_ptr<SchemaLearner> learner = runs[index].file->format().start_learning();
      at_place([&] { learner->learn(runs[index].run.records); }, runs[index].file->path());
      return learner;
    });
  }

  /// Reads on from the start until the wanted columns have types. Returns whether it came to the end.
  bool search() {
    std::vector<OpenRun> round;
    int64_t rows = 0;
    int64_t portions = 0;
    for (const FoundFile* found : files_) {
      const auto file = at_place([&] { return open(*found); }, found->status.path);
      RunReader reader(*file, {.ahead_bytes = 8 * kMiB});
      while (std::optional<RecordRun> run = at_place([&] { return reader.next(); }, file->path())) {
        rows += std::ssize(run->records);
        ++portions;
        round.push_back({file, *std::move(run)});
        if (round.size() < kPortionsInRound) continue;
        learn_runs(std::exchange(round, {}));
        if (has_wanted_types() || rows >= kMostSearchedRows || portions >= kMostSearchedPortions) return false;
      }
    }
    learn_runs(round);
    return true;
  }

  std::span<FoundFile* const> files_;
  const std::optional<std::vector<std::string>>& wanted_;
  ScopedSession& session_;
  const Poll& poll_;
  std::unique_ptr<SchemaLearner> learner_;
};

template <class Predicate>
std::vector<std::vector<FoundFile*>> group_by_format(std::span<FoundFile> files, const Predicate& is_wanted) {
  std::vector<std::vector<FoundFile*>> groups;
  std::map<const Format*, size_t> places;
  for (FoundFile& file : files) {
    if (!is_wanted(*file.record.kind)) continue;
    const auto [place, is_new] = places.try_emplace(file.record.kind->format.get(), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(&file);
  }
  return groups;
}

void state_schema(std::span<FoundFile> files, const Schema& schema) {
  const auto groups = group_by_format(files, [](const ShardKind& kind) { return kind.format->records() != nullptr; });
  if (groups.empty() && !files[0].record.kind->format->start_learning()) {
    throw Error(ErrorKind::Usage,
                concat(files[0].status.path, ": schema= is for files that have none, and ",
                       files[0].record.kind->format->name(), " files have their own"),
                "choose columns with columns=, or cast them with map");
  }
  for (const std::vector<FoundFile*>& group : groups) set_schema(group, schema, /*needs_learning=*/false);
}

}  // namespace

Error with_sampling_hint(const Error& error) {
  return {error.kind(), error.message(),
          concat(error.hint(), error.hint().empty() ? "" : "; ",
                 "the schema comes from a sample, and `headrace index` learns it from every row")};
}

std::vector<std::vector<FoundFile*>> group_for_learning(std::span<FoundFile> files) {
  return group_by_format(files, [](const ShardKind& kind) { return kind.needs_learning; });
}

void set_schema(std::span<FoundFile* const> files, Schema schema, bool needs_learning) {
  const auto kind = std::make_shared<const ShardKind>(ShardKind{
      .format = files[0]->record.kind->format, .schema = std::move(schema), .needs_learning = needs_learning});
  for (FoundFile* file : files) file->record.kind = kind;
}

void sample_schemas(std::span<FoundFile> files, const OpenOptions& options, ScopedSession& session, const Poll& poll) {
  if (const std::optional<Schema>& schema = options.format_options.schema) state_schema(files, *schema);
  for (const std::vector<FoundFile*>& group : group_for_learning(files)) {
    if (const RecordFormat& format = *group[0]->record.kind->format->records(); format.has_fixed_schema()) {
      set_schema(group, format.start_learning()->schema(), /*needs_learning=*/false);
      continue;
    }
    Sampler sampler(group, options.columns, session, poll);
    const bool has_seen_all = sampler.learn();
    set_schema(group, at_place([&] { return sampler.schema(); }, group[0]->status.path), !has_seen_all);
  }
}

}  // namespace headrace
