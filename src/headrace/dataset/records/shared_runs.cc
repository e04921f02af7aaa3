#include "headrace/dataset/records/shared_runs.h"

#include <algorithm>
#include <deque>
#include <exception>
#include <optional>
#include <set>
#include <utility>

#include "headrace/dataset/catalog.h"
#include "headrace/dataset/records/run_reader.h"
#include "headrace/format/lines.h"

namespace headrace {
namespace {

// Each new tape reads the file from its start, so a reader that keeps falling behind goes on alone.
constexpr int kMostSharedTapes = 3;

}  // namespace

SharedRun::SharedRun(RecordRun run, bool is_text) : run_(std::move(run)) {
  if (is_text) line_feeds_ = count_line_feeds_before(run_.records, run_.bytes.bytes());
}

RecordRun SharedRun::part(int64_t first, int64_t end) const {
  if (first == end) return {.offset = run_.offset};
  const int64_t skipped = run_.records[first].data() - run_.bytes.data();
  const Bytes last = run_.records[end - 1];
  return {.bytes = run_.bytes.slice(skipped, last.data() + last.size() - run_.records[first].data()),
          .offset = run_.offset + skipped,
          .records = {run_.records.begin() + first, run_.records.begin() + end},
          .lines_before = run_.lines_before.value_or(0) + (line_feeds_.empty() ? 0 : line_feeds_[first]),
          .records_before = run_.records_before.value_or(0) + first};
}

/// One pass over a file, and its latest runs. A reader that has joined holds a place: the portion it wants next.
class SharedRuns::Tape {
 public:
  Tape(const SharedRuns& runs, const Reader::Settings& settings, int64_t portion)
      : runs_(runs), settings_(settings), start_(portion), places_{portion} {}

  /// Only if it holds the portion, or can reach it without losing its other readers.
  bool join(int64_t portion) {
    const std::scoped_lock lock(mutex_);
    const int64_t foremost = std::max(end(), places_.empty() ? 0 : *places_.rbegin());
    const int64_t first_held = std::max(first_, foremost - settings_.kept_portions);
    if (portion < first_held || portion > foremost + settings_.kept_portions / 2) return false;
    places_.insert(portion);
    return true;
  }

  void leave(int64_t portion) {
    const std::scoped_lock lock(mutex_);
    places_.erase(places_.find(portion));
  }

  /// Gives the run and moves the place on, or gives null at the end. Nothing if the portion is gone.
  std::optional<std::shared_ptr<const SharedRun>> read(int64_t portion) {
    while (lacks(portion)) {
      // Those who want a run that is held do not wait for this.
      const std::scoped_lock reading(source_mutex_);
      if (lacks(portion)) extend();
    }
    const std::scoped_lock lock(mutex_);
    if (portion < first_) return std::nullopt;
    if (portion >= end()) {
      if (error_) std::rethrow_exception(error_);
      return nullptr;
    }
    auto place = places_.extract(portion);
    ++place.value();
    places_.insert(std::move(place));
    return held_[portion - first_];
  }

  int64_t records() {
    const std::scoped_lock lock(mutex_);
    return records_;
  }

 private:
  int64_t end() const { return first_ + std::ssize(held_); }

  bool lacks(int64_t portion) {
    const std::scoped_lock lock(mutex_);
    return portion >= end() && !has_ended_;
  }

  void extend() {
    std::shared_ptr<const SharedRun> next;
    std::exception_ptr error;
    try {
      if (!source_) open();
      if (std::optional<RecordRun> run = source_->next()) {
        next = std::make_shared<const SharedRun>(*std::move(run), file_->format().is_text());
      }
    } catch (...) {
      error = std::current_exception();
    }
    if (!next) source_ = nullptr;
    const std::scoped_lock lock(mutex_);
    has_ended_ = !next;
    error_ = error;
    if (has_ended_) return;
    records_ += next->records();
    held_.push_back(std::move(next));
    drop_unwanted();
  }

  void open() {
    const CatalogFile& entry = runs_.dataset_.catalog()->files[settings_.file];
    file_ = std::make_unique<const RecordFile>(entry.status.path, entry.format, runs_.session_.open(entry.status),
                                               runs_.pool_);
    source_ = std::make_unique<RunReader>(*file_, settings_.fetching);
  }

  // Readers join one after another, so at first runs are held for those who are still to come.
  void drop_unwanted() {
    int64_t first_wanted = end() - settings_.kept_portions;
    if (first_wanted > start_) first_wanted = std::max(first_wanted, *places_.begin());
    for (; first_ < first_wanted && held_.size() > 1; ++first_) held_.pop_front();
  }

  const SharedRuns& runs_;
  Reader::Settings settings_;
  /// Where its first reader joined.
  int64_t start_;

  /// It is taken before the other.
  std::mutex source_mutex_;
  std::unique_ptr<const RecordFile> file_;
  std::unique_ptr<RunReader> source_;

  std::mutex mutex_;
  std::multiset<int64_t> places_;
  int64_t first_ = 0;
  std::deque<std::shared_ptr<const SharedRun>> held_;
  int64_t records_ = 0;
  bool has_ended_ = false;
  std::exception_ptr error_;
};

SharedRuns::Reader::~Reader() {
  if (tape_) tape_->leave(portions_);
}

std::shared_ptr<const SharedRun> SharedRuns::Reader::next() {
  while (true) {
    if (!tape_) {
      if (++tapes_ > kMostSharedTapes) settings_.kept_portions = 0;
      tape_ = runs_.find_tape(settings_, portions_);
    }
    if (std::optional<std::shared_ptr<const SharedRun>> run = tape_->read(portions_)) {
      if (*run) ++portions_;
      return *std::move(run);
    }
    std::exchange(tape_, nullptr)->leave(portions_);
  }
}

int64_t SharedRuns::Reader::records() const { return tape_->records(); }

std::shared_ptr<SharedRuns::Tape> SharedRuns::find_tape(const Reader::Settings& settings, int64_t portion) {
  if (settings.kept_portions == 0) return std::make_shared<Tape>(*this, settings, portion);
  const std::scoped_lock lock(mutex_);
  std::erase_if(tapes_by_file_, [](const auto& entry) { return entry.second.expired(); });
  for (auto [next, end] = tapes_by_file_.equal_range(settings.file); next != end; ++next) {
    if (std::shared_ptr<Tape> tape = next->second.lock(); tape && tape->join(portion)) return tape;
  }
  auto tape = std::make_shared<Tape>(*this, settings, portion);
  tapes_by_file_.emplace(settings.file, tape);
  return tape;
}

}  // namespace headrace
