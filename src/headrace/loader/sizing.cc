#include "headrace/loader/sizing.h"

#include <algorithm>

#include "headrace/base/error.h"
#include "headrace/exec/machine.h"

namespace headrace {
namespace {

constexpr int64_t kMaxThreads = 1024;

constexpr int64_t kDefaultWindowBytes = 128 * kMiB;
constexpr int64_t kMaxDefaultWindowRows = int64_t{1} << 20;
constexpr int64_t kMostPiecesInWindow = 16;
constexpr int64_t kFewestPiecesInWindow = 4;

constexpr int kMaxDefaultThreads = 16;
constexpr int64_t kMaxDefaultBudget = 2048 * kMiB;
// Footers, page headers and other small things.
constexpr int64_t kOverheadBytes = 4 * kMiB;
// One with the consumer, the one before it, whose last batch the loop still holds, and one being decoded.
constexpr int64_t kChunksAlive = 3;
// Smaller tasks cost more in handing over than they gain in parallelism.
constexpr int64_t kTaskBytes = 512 * kKiB;
constexpr int64_t kChunkBytes = 2 * kMiB;
// Enough to ride out a hiccup, and little enough to be in the last-level cache still when the consumer reads it.
constexpr int64_t kReadyBytes = 8 * kMiB;
constexpr int64_t kMostReadyChunks = 4;
// Enough to keep a fast disk busy.
constexpr int64_t kReadAheadBytes = 48 * kMiB;
constexpr int64_t kMaxFetchBytes = 128 * kMiB;
// How far each thread may run ahead to reach rows that it can decode on its own.
constexpr int64_t kRunAheadBytes = 128 * kMiB;

void check_range(const char* name, std::optional<int64_t> value, int64_t least, int64_t most = INT64_MAX) {
  if (value && *value < least) fail(ErrorKind::Usage, name, " must be at least ", least, ", not ", *value);
  if (value && *value > most) fail(ErrorKind::Usage, name, " must be at most ", most, ", not ", *value);
}

/// With the eighth that the pool may round up by.
int64_t pooled_bytes(int64_t rows, double bytes_per_row) {
  return static_cast<int64_t>(std::min(static_cast<double>(rows) * bytes_per_row * 1.125, 0x1p56));
}

/// Cuts the columns into about `groups` runs of equal weight.
std::vector<size_t> group_columns(const Profile& profile, int64_t groups, double& heaviest_share) {
  std::vector<size_t> ends;
  const double target = profile.row_bytes / static_cast<double>(groups);
  double weight = 0;
  for (size_t i = 0; i < profile.columns.size(); ++i) {
    const double column = profile.columns[i].bytes_per_row;
    if (weight > 0 && weight + column / 2 > target && std::ssize(ends) + 1 < groups) {
      ends.push_back(i);
      weight = 0;
    }
    weight += column;
    heaviest_share = std::max(heaviest_share, weight / profile.row_bytes);
  }
  ends.push_back(profile.columns.size());
  return ends;
}

[[noreturn]] void refuse_budget(const Profile& profile, int64_t minimum, bool shuffles_rows) {
  throw Error(
      ErrorKind::Usage,
      concat("memory is too small: these settings need at least ", describe_size(minimum),
             profile.file.empty() ? "" : " to read ", profile.file),
      concat("raise memory, or use fewer columns or a smaller ", shuffles_rows ? "shuffle_window" : "batch_size"));
}

}  // namespace

OrderSettings choose_order(const Dataset& dataset, const LoaderSettings& settings) {
  check_range("batch_size", settings.batch_size, 1, kMaxRowsTogether);
  check_range("shuffle_window", settings.shuffle_window, 1, kMaxRowsTogether);
  check_range("epochs", settings.epochs, 0);
  check_range("steps", settings.steps, 0);
  check_range("threads", settings.threads, 1, kMaxThreads);
  check_range("prefetch", settings.prefetch, 1, kMaxRowsTogether);
  OrderSettings order{settings.batch_size, settings.shuffle, settings.seed, settings.last_batch};
  if (settings.shuffle != Shuffle::Rows) {
    if (!settings.shuffle_window) return order;
    throw Error(ErrorKind::Usage, "shuffle_window is given, but rows are not shuffled", "pass shuffle=True");
  }

  const Profile whole = Profile::measure(dataset.with_all_columns());
  const auto rows_in = [&](int64_t bytes) {
    return static_cast<int64_t>(static_cast<double>(bytes) / whole.row_bytes);
  };
  const int64_t default_rows = std::min(rows_in(kDefaultWindowBytes), kMaxDefaultWindowRows);
  order.window_rows =
      settings.shuffle_window.value_or(std::max(round_down(default_rows, order.batch_size), order.batch_size));
  // Starting in the middle of a block decodes a page of each column in vain, so pieces are larger where pages are.
  const int64_t window = std::max(order.window_rows, order.batch_size);
  order.piece_rows = std::clamp(rows_in(whole.cursor_bytes), ceil_div(window, kMostPiecesInWindow),
                                ceil_div(window, kFewestPiecesInWindow));
  return order;
}

Sizing Sizing::choose(const Profile& profile, int64_t rows, const OrderSettings& order,
                      const LoaderSettings& settings) {
  const bool shuffles_rows = order.shuffle == Shuffle::Rows;
  const int64_t whole_batches = round_up(std::max(order.window_rows, order.batch_size), order.batch_size);
  const int64_t delivered_rows = order.last_batch == LastBatch::Pad ? round_up(rows, order.batch_size) : rows;
  const int64_t least_rows = std::min(whole_batches, delivered_rows);
  const int64_t least_chunk = pooled_bytes(least_rows, profile.row_bytes + (shuffles_rows ? sizeof(uint32_t) : 0));
  // A thread holds a page and the next one, and when it shuffles, one column in file order.
  const int64_t thread_bytes = 2 * profile.heaviest.cursor_bytes + 64 * kKiB +
                               (shuffles_rows ? pooled_bytes(least_rows, profile.heaviest.bytes_per_row) : 0);
  const int64_t minimum = kChunksAlive * least_chunk + thread_bytes + kOverheadBytes;

  Sizing sizing;
  const int64_t available = available_memory();
  sizing.budget = settings.memory.value_or(std::clamp(minimum, std::min(available / 4, kMaxDefaultBudget), available));
  if (sizing.budget < minimum) refuse_budget(profile, minimum, shuffles_rows);
  int64_t spare = sizing.budget - minimum;

  const int wanted_threads = settings.threads.value_or(std::min(available_cores(), kMaxDefaultThreads));
  sizing.threads = static_cast<int>(std::min<int64_t>(wanted_threads, 1 + spare / 2 / thread_bytes));
  spare -= (sizing.threads - 1) * thread_bytes;

  const int64_t kept_bytes = profile.cursor_bytes * 5 / 4;
  sizing.keeps_cursors = kept_bytes <= spare * 2 / 3;
  if (sizing.keeps_cursors) spare -= kept_bytes;

  // Without kept cursors each chunk decodes pages in vain, so it is as large as the budget allows.
  const int64_t wanted_chunk = sizing.keeps_cursors ? kChunkBytes : 4 * profile.cursor_bytes;
  const int64_t growth =
      shuffles_rows ? 0 : std::clamp<int64_t>(wanted_chunk - least_chunk, 0, spare / 2 / kChunksAlive);
  const int64_t chunk = std::max<int64_t>(least_chunk + growth, 1);
  sizing.chunk_bytes = chunk * 8 / 9;
  spare -= kChunksAlive * growth;

  const int64_t tasks_per_thread = shuffles_rows ? 8 : 2;
  double heaviest_share = 0;
  sizing.group_ends = group_columns(
      profile, std::clamp<int64_t>(chunk / kTaskBytes, 1, tasks_per_thread * sizing.threads), heaviest_share);
  sizing.needs_parallel_chunks = heaviest_share * sizing.threads > 1;

  sizing.fetch_bytes = std::min(spare / 2, kMaxFetchBytes);
  sizing.decode_bytes = sizing.chunk_bytes + (spare - sizing.fetch_bytes) * 8 / 9;
  const int64_t prefetch_bytes = pooled_bytes(settings.prefetch.value_or(0) * order.batch_size, profile.row_bytes);
  const int64_t default_ready = std::clamp<int64_t>(kReadyBytes / chunk, 1, kMostReadyChunks);
  sizing.ready_chunks = settings.prefetch ? std::max<int64_t>(ceil_div(prefetch_bytes, chunk), 1) : default_ready;
  const int64_t run_ahead = sizing.needs_parallel_chunks ? sizing.threads * kRunAheadBytes : 0;
  sizing.plan_bytes = std::max(std::min(kReadAheadBytes, sizing.fetch_bytes / 2),
                               std::min(std::max(run_ahead, prefetch_bytes), sizing.decode_bytes));
  return sizing;
}

}  // namespace headrace
