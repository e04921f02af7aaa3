#include "headrace/loader/sizing.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>

#include "headrace/base/error.h"
#include "headrace/column/parted_column.h"
#include "headrace/exec/machine.h"

namespace headrace {
namespace {

constexpr int64_t kMaxDefaultThreads = 16;
constexpr int64_t kMaxDefaultBudget = 2048 * kMiB;
// What a default budget leaves beyond the minimum, for threads and reading ahead.
constexpr int64_t kLeastDefaultSpare = 256 * kMiB;
// Footers, page headers and other small things.
constexpr int64_t kOverheadBytes = 4 * kMiB;
// One with the consumer, the one before it, whose last batch the loop still holds, and one being made.
constexpr int64_t kDeliveriesAlive = 3;
// Smaller tasks cost more in handing over than they gain in parallelism.
constexpr int64_t kTaskBytes = 512 * kKiB;
constexpr int64_t kChunkBytes = 2 * kMiB;
constexpr int64_t kAllChunksBytes = 192 * kMiB;
// From here up, reaching a value costs less than copying it a second time.
constexpr double kLeastPickedValueBytes = 1024;
// From here up, a value takes a cache line of its own, so gathering it from memory wastes little.
constexpr double kLeastWideValueBytes = 48;
constexpr double kLeastWideNestBytes = 512;
// Gathering into batches takes room for that many steps, and saves room for a window.
constexpr int64_t kLeastStepsInWideWindow = kDeliveriesAlive + 1;
// Enough to ride out a hiccup, and little enough to be in the last-level cache still when the consumer reads it.
constexpr int64_t kReadyBytes = 8 * kMiB;
constexpr int64_t kMostReadyDeliveries = 4;
// How far each thread may run ahead to reach rows that it can decode on its own.
constexpr int64_t kRunAheadBytes = 128 * kMiB;

struct ReadAhead {
  int64_t planned_bytes;
  int64_t fetched_bytes;
};
// Enough to keep a fast disk busy, and a fast link to a store that takes a tenth of a second to answer.
// Requests that share a link end together, so more is planned than may be in flight, and the next can start at once.
constexpr ReadAhead kLocalReadAhead = {48 * kMiB, 128 * kMiB};
constexpr ReadAhead kRemoteReadAhead = {384 * kMiB, 768 * kMiB};

/// With the eighth that the pool may round up by.
int64_t pooled_bytes(int64_t rows, double bytes_per_row) {
  return static_cast<int64_t>(std::min(static_cast<double>(rows) * bytes_per_row * 1.125, 0x1p44));
}

/// Cuts the columns into about `groups` runs of equal weight.
std::vector<DecodeTask> group_columns(const Profile& profile, int64_t groups) {
  std::vector<DecodeTask> tasks(1);
  const double target = profile.row_bytes / static_cast<double>(groups);
  double weight = 0;
  for (size_t i = 0; i < profile.columns.size(); ++i) {
    const double column = profile.columns[i].bytes_per_row;
    if (weight > 0 && weight + column / 2 > target && std::ssize(tasks) < groups) {
      tasks.push_back({.first_column = i});
      weight = 0;
    }
    weight += column;
    tasks.back().end_column = i + 1;
  }
  return tasks;
}

/// Shares out a chunk as about `tasks` tasks, and returns the heaviest one's share of it.
double deal_tasks(const Profile& profile, int64_t tasks, ChunkSizing& chunk) {
  double heaviest_share = 0;
  for (DecodeTask task : group_columns(profile, tasks)) {
    double narrow = 0;
    double wide = 0;
    for (size_t i = task.first_column; i < task.end_column; ++i) {
      (chunk.is_wide[i] ? wide : narrow) += profile.columns[i].bytes_per_row / profile.row_bytes;
    }
    task.stripes = std::max<size_t>(std::lround(wide * static_cast<double>(tasks)), 1);
    for (; task.stripe < task.stripes; ++task.stripe) chunk.tasks.push_back(task);
    heaviest_share = std::max(heaviest_share, narrow + wide / static_cast<double>(task.stripes));
  }
  return heaviest_share;
}

/// Spends a budget: first on what cannot be done without, and then, out of what is spare, on speed.
class Sizer {
 public:
  Sizer(const Streams& streams, const OrderSettings& order, const Seat& seat, const LoaderSettings& settings)
      : sources_(streams.sources), shapes_(streams.shapes), order_(order), seat_(seat), settings_(settings) {}

  Sizing choose() && {
    sizing_.is_direct = sources_.size() == 1 && order_.phases.size() == 1 &&
                        order_.phases[0].rows[0] == sources_[0].dataset.rows() && seat_.lanes() == 1 &&
                        seat_.slots.size() == order_.lane_slots() && !picks_rows(0) && !has_wide_column(0);
    choose_budget(measure_minimum());
    choose_threads();
    choose_chunks();
    choose_run_ahead();
    return std::move(sizing_);
  }

 private:
  bool shuffles_rows() const { return order_.shuffle == Shuffle::Rows; }
  /// The blocks then take the window's memory, so they must hold little that is not read. Rows that lie end to end
  /// are quicker to gather from whole segments.
  bool picks_rows(size_t stream) const {
    const Profile& profile = sources_[stream].profile;
    return shuffles_rows() && sources_[stream].has_random_access && !sources_[stream].lies_end_to_end() &&
           !profile.columns.empty() &&
           profile.row_bytes >= kLeastPickedValueBytes * static_cast<double>(profile.columns.size()) &&
           shapes_[stream].row_bytes <= profile.row_bytes * 1.125;
  }
  bool is_wide(size_t stream, size_t column) const {
    const StreamSource& source = sources_[stream];
    const bool is_flat = is_gathered_at_once(source.dataset.schema()->fields[column]);
    return shuffles_rows() && least_chunk_rows(stream, 1) >= kLeastStepsInWideWindow * order_.lane_slots() &&
           source.profile.columns[column].bytes_per_row >= (is_flat ? kLeastWideValueBytes : kLeastWideNestBytes);
  }
  bool has_wide_column(size_t stream) const {
    for (size_t column = 0; column < sources_[stream].profile.columns.size(); ++column) {
      if (is_wide(stream, column)) return true;
    }
    return false;
  }
  int64_t least_chunk_rows(size_t stream, int64_t unit) const {
    return std::min(round_up(std::max<int64_t>(order_.windowings[stream].window_rows, 1), unit),
                    ceil_div(sources_[stream].dataset.rows(), order_.lanes));
  }
  /// The widest column that is held twice while it is permuted.
  double widest_permuted(size_t stream) const {
    double widest = 0;
    const std::vector<ColumnCost>& columns = sources_[stream].profile.columns;
    for (size_t column = 0; column < columns.size(); ++column) {
      if (shuffles_rows() && !is_wide(stream, column)) widest = std::max(widest, columns[column].bytes_per_row);
    }
    return widest;
  }
  /// For each stream: without assembly the deliveries, and with it, each lane's present chunk and its next.
  int64_t chunks_alive() const { return sizing_.is_direct ? kDeliveriesAlive : 2 * seat_.lanes() + 1; }

  int64_t open_blocks(size_t stream) const {
    const Windowing& windowing = order_.windowings[stream];
    return seat_.lanes() * (windowing.cuts(sources_[stream].profile.block_rows) ? windowing.tracks() : 1);
  }

  /// What open blocks hold even if no cursor is kept: the bytes that all their columns decode from, as in MDS.
  int64_t held_bytes(size_t stream) const {
    const Profile& profile = sources_[stream].profile;
    if (profile.heaviest.cursor_bytes < profile.cursor_bytes) return 0;
    // A thread's allowance covers one.
    return (open_blocks(stream) - (sizing_.is_direct ? 1 : 0)) * profile.cursor_bytes * 5 / 4;
  }

  int64_t measure_minimum() {
    int64_t minimum = kOverheadBytes;
    double widest_row = 0;
    for (size_t stream = 0; stream < sources_.size(); ++stream) {
      const Profile& profile = sources_[stream].profile;
      const int64_t unit = sizing_.is_direct || shuffles_rows() ? order_.window_unit() : 1;
      const int64_t rows = least_chunk_rows(stream, unit);
      least_chunks_.push_back(pooled_bytes(rows, profile.row_bytes + (shuffles_rows() ? double{sizeof(uint32_t)} : 0)));
      minimum += chunks_alive() * least_chunks_.back() + held_bytes(stream);
      // A thread holds a page and the next one, and when it shuffles, one column in file order.
      const int64_t column_bytes = pooled_bytes(rows, widest_permuted(stream));
      thread_bytes_ = std::max(thread_bytes_, 2 * profile.heaviest.cursor_bytes + 64 * kKiB + column_bytes);
      widest_row = std::max(widest_row, profile.row_bytes);
    }
    if (!sizing_.is_direct) {
      const std::vector<int64_t>& epoch = order_.phases.back().rows;
      const int64_t rows = std::min(seat_.lanes() * order_.lane_slots(), std::reduce(epoch.begin(), epoch.end()));
      step_bytes_ = pooled_bytes(rows, widest_row);
    }
    batch_bytes_ = pooled_bytes(settings_.batch_size, widest_row);
    const int64_t padded_bytes = order_.last_batch == LastBatch::Pad ? batch_bytes_ : 0;
    return minimum + (kDeliveriesAlive + 1) * step_bytes_ + padded_bytes + thread_bytes_;
  }

  void choose_budget(int64_t minimum) {
    sizing_.budget = wanted_budget(settings_, minimum);
    spare_ = sizing_.budget - minimum;
    if (spare_ >= 0) return;
    const std::string& file = sources_[0].profile.file;
    throw Error(ErrorKind::Usage,
                concat("memory is too small: these settings need at least ", describe_size(minimum),
                       file.empty() || sources_.size() > 1 ? "" : concat(" to read ", file)),
                concat("raise memory, or use fewer columns", seat_.lanes() > 1 ? ", fewer lanes" : "", " or a smaller ",
                       largest_setting()));
  }

  /// A window holds at least a lane's rows of a step, and steps are made whole.
  const char* largest_setting() const {
    if (order_.shuffle_window > order_.lane_slots()) return "shuffle_window";
    return seat_.slots.size() > settings_.batch_size ? "global_batch_size" : "batch_size";
  }

  void choose_threads() {
    sizing_.threads = static_cast<int>(std::min(wanted_threads(settings_), 1 + spare_ / 2 / thread_bytes_));
    spare_ -= (sizing_.threads - 1) * thread_bytes_;
  }

  void choose_chunks() {
    int64_t kept_bytes = 0;
    for (size_t stream = 0; stream < sources_.size(); ++stream) {
      kept_bytes += open_blocks(stream) * sources_[stream].profile.cursor_bytes * 5 / 4 - held_bytes(stream);
    }
    sizing_.keeps_cursors = kept_bytes <= spare_ * 2 / 3;
    if (sizing_.keeps_cursors) spare_ -= kept_bytes;

    const int64_t all_alive = chunks_alive() * std::ssize(sources_);
    const int64_t most_growth = shuffles_rows() ? 0 : spare_ / 2 / all_alive;
    const int64_t tasks_per_thread = shuffles_rows() ? 8 : 2;
    for (size_t stream = 0; stream < sources_.size(); ++stream) {
      const Profile& profile = sources_[stream].profile;
      // Without kept cursors each chunk decodes pages in vain, so it is as large as the budget allows.
      const int64_t wanted =
          sizing_.keeps_cursors ? std::min(kChunkBytes, kAllChunksBytes / all_alive) : 4 * profile.cursor_bytes;
      const int64_t growth = std::clamp<int64_t>(wanted - least_chunks_[stream], 0, most_growth);
      spare_ -= chunks_alive() * growth;
      const int64_t bytes = std::max<int64_t>(least_chunks_[stream] + growth, 1);
      ChunkSizing chunk{.bytes = bytes * 8 / 9, .picks_rows = picks_rows(stream)};
      for (size_t i = 0; i < profile.columns.size(); ++i) chunk.is_wide.push_back(is_wide(stream, i));
      chunk.views_pages = has_wide_column(stream) && make_room_for_pages(stream);
      // Threads that would only wait for each other's columns take a block each.
      const bool is_indivisible = !shuffles_rows() && profile.decodes_columns_together;
      const int64_t tasks =
          std::clamp<int64_t>(bytes / kTaskBytes, 1, is_indivisible ? 1 : tasks_per_thread * sizing_.threads);
      const double heaviest_share = deal_tasks(profile, tasks, chunk);
      chunk.must_overlap = seat_.lanes() == 1 && sources_.size() == 1 && heaviest_share * sizing_.threads > 1;
      sizing_.chunks.push_back(std::move(chunk));
    }
  }

  bool make_room_for_pages(size_t stream) {
    const auto bytes =
        static_cast<int64_t>(static_cast<double>(chunks_alive() * least_chunks_[stream]) * (kMostHeldByViews - 1));
    if (!sizing_.keeps_cursors || sources_[stream].profile.cursor_bytes == 0 || bytes > spare_ / 2) return false;
    spare_ -= bytes;
    return true;
  }

  void choose_run_ahead() {
    const int64_t assembled_bytes = std::max(step_bytes_, std::min(kChunkBytes, spare_ / 16));
    sizing_.delivery_bytes =
        std::max<int64_t>(sizing_.is_direct ? sizing_.chunks[0].bytes : assembled_bytes * 8 / 9, 1);
    sizing_.overlaps_deliveries = sizing_.is_direct && sizing_.chunks[0].must_overlap;

    const ReadAhead ahead =
        std::ranges::any_of(sources_, &StreamSource::is_remote) ? kRemoteReadAhead : kLocalReadAhead;
    sizing_.fetch_bytes = std::min(spare_ / 2, ahead.fetched_bytes);
    sizing_.burst_bytes = remote_burst_bytes(settings_, sizing_.fetch_bytes);
    // What is planned for assembly is decoded at once, and so is held twice.
    const int64_t room = (spare_ - sizing_.fetch_bytes) / (sizing_.is_direct ? 1 : 2);
    sizing_.decode_bytes = sizing_.delivery_bytes + room * 8 / 9;

    const int64_t delivery = sizing_.delivery_bytes * 9 / 8;
    const int64_t prefetch_bytes =
        pooled_bytes(settings_.prefetch.value_or(0), static_cast<double>(batch_bytes_) / 1.125);
    sizing_.ready_deliveries = settings_.prefetch
                                   ? std::max<int64_t>(ceil_div(prefetch_bytes, delivery), 1)
                                   : std::clamp<int64_t>(kReadyBytes / delivery, 1, kMostReadyDeliveries);
    const int64_t run_ahead = sizing_.overlaps_deliveries ? sizing_.threads * kRunAheadBytes : 0;
    sizing_.plan_bytes = std::max(std::min(ahead.planned_bytes, sizing_.fetch_bytes / 2),
                                  std::min(std::max(run_ahead, prefetch_bytes), sizing_.decode_bytes));
    for (size_t stream = 0; stream < sources_.size(); ++stream) {
      if (picks_rows(stream)) sizing_.fetch_bytes += chunks_alive() * least_chunks_[stream];
    }
  }

  const std::vector<StreamSource>& sources_;
  const std::vector<StreamShape>& shapes_;
  const OrderSettings& order_;
  const Seat& seat_;
  const LoaderSettings& settings_;

  Sizing sizing_;
  std::vector<int64_t> least_chunks_;
  int64_t thread_bytes_ = 0;
  int64_t step_bytes_ = 0;
  int64_t batch_bytes_ = 0;
  int64_t spare_ = 0;
};

}  // namespace

int64_t wanted_budget(const LoaderSettings& settings, int64_t minimum) {
  const int64_t available = available_memory();
  const int64_t share = std::min(available / 4 / settings.world.local_size, kMaxDefaultBudget);
  return settings.memory.value_or(std::clamp(minimum + kLeastDefaultSpare, share, available));
}

int64_t remote_burst_bytes(const LoaderSettings& settings, int64_t memory) {
  const int64_t cache_share = settings.cache ? settings.cache->limit / settings.world.local_size : INT64_MAX;
  return std::min({memory / 2, cache_share / 8, kRemoteReadAhead.planned_bytes});
}

int64_t wanted_threads(const LoaderSettings& settings) {
  // A launcher may have bound the rank to its share of the cores already.
  const int64_t share = std::max<int64_t>(std::thread::hardware_concurrency() / settings.world.local_size, 2);
  return settings.threads.value_or(std::min({int64_t{available_cores()}, share, kMaxDefaultThreads}));
}

Sizing Sizing::choose(const Streams& streams, const OrderSettings& order, const Seat& seat,
                      const LoaderSettings& settings) {
  return Sizer(streams, order, seat, settings).choose();
}

}  // namespace headrace
