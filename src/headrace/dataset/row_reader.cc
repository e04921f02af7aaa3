// The rows are read once each, by a task for each block that holds any, and then gathered into the order asked for.
#include "headrace/dataset/row_reader.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/dataset/catalog.h"
#include "headrace/dataset/reading_threads.h"
#include "headrace/dataset/scanner.h"
#include "headrace/dataset/scoped_session.h"
#include "headrace/dataset/shard_reader.h"
#include "headrace/io/mapped_file.h"

namespace headrace {
namespace {

constexpr int64_t kBlockMemoryLimit = 16 * kMiB;
constexpr size_t kMostOpenFiles = 256;
/// Some formats' metadata has an entry for each row.
constexpr int64_t kMostOpenRows = 8'000'000;
/// Each keeps a portion and its decompressor's window, which are megabytes.
constexpr int64_t kMostOpenCompressedFiles = 32;
/// Reading a run of rows by itself costs about as much as reading this much more of its block.
constexpr int64_t kRunCostBytes = 16 * kKiB;
/// The same for a remote block, whose runs would each take requests. Up to this limit it then comes whole.
constexpr int64_t kRemoteRunCostBytes = kMiB;
constexpr int64_t kRemoteBlockMemoryLimit = 64 * kMiB;
/// Starting threads takes as long as reading this many rows by themselves.
constexpr size_t kFewRows = 8;
/// Of one file, over all calls.
constexpr int64_t kManyRows = 12;

/// Ascending and distinct.
using Rows = std::span<const int64_t>;

// Removes the rows below `end` from the front, and returns them.
Rows take_below(Rows& rows, int64_t end) {
  const Rows taken(rows.begin(), std::ranges::lower_bound(rows, end));
  rows = rows.subspan(taken.size());
  return taken;
}

template <class Action>
void for_each_run_of(Rows rows, const Action& action) {
  while (!rows.empty()) {
    int64_t count = 1;
    while (count < std::ssize(rows) && rows[count] == rows[0] + count) ++count;
    action(rows[0], count);
    rows = rows.subspan(count);
  }
}

int64_t count_runs(Rows rows) {
  int64_t runs = 0;
  for_each_run_of(rows, [&](int64_t /*first*/, int64_t /*count*/) { ++runs; });
  return runs;
}

struct FileAtHand {
  size_t number = 0;
  /// Guards the reader.
  std::mutex mutex;
  std::unique_ptr<ShardReader> reader;
  int64_t rows_read = 0;
};

/// Where the columns of one block, or of a part of it, have been read up to. Rows are numbered over all files.
struct Position {
  bool can_reach(int64_t first, int64_t count) const { return block && first >= row && first + count <= end; }

  void move_to(std::shared_ptr<const FetchedBlock> next, int64_t first_row, int64_t rows) {
    cursors.clear();
    block = std::move(next);
    row = first_row;
    end = first_row + rows;
  }

  // The builders expect no length, so they copy.
  void read(Rows rows, std::span<ArrayBuilder> into) {
    for (size_t column = 0; column < into.size(); ++column) {
      if (column == cursors.size()) cursors.push_back(block->open(column));
      int64_t at = row;
      for_each_run_of(rows, [&](int64_t first, int64_t count) {
        if (first > at) cursors[column]->skip(first - at);
        cursors[column]->read(count, into[column]);
        at = first + count;
      });
    }
    row = rows.back() + 1;
  }

  std::shared_ptr<const FetchedBlock> block;
  std::vector<std::unique_ptr<Cursor>> cursors;
  int64_t row = 0;
  int64_t end = 0;
};

/// The wanted rows of one block.
struct BlockTask {
  FileAtHand* file = nullptr;
  size_t block = 0;
  BlockExtent extent;
  Rows rows;
  std::vector<Array> arrays;
};

std::vector<ArrayBuilder> builders_for(const Schema& schema, BufferPool& pool) {
  std::vector<ArrayBuilder> builders;
  builders.reserve(schema.fields.size());
  for (const Field& field : schema.fields) builders.emplace_back(field, pool);
  return builders;
}

std::vector<Array> finish_all(std::span<ArrayBuilder> builders) {
  std::vector<Array> arrays(builders.size());
  std::ranges::transform(builders, arrays.begin(), &ArrayBuilder::finish);
  return arrays;
}

/// The tasks are in the order of their rows, and hold all that are wanted.
std::vector<Array> in_wanted_order(std::span<const BlockTask> tasks, std::span<const int64_t> wanted,
                                   std::span<ArrayBuilder> builders) {
  struct Stretch {
    const BlockTask* task;
    int64_t first;
    int64_t count;
  };
  std::vector<Stretch> stretches;
  for (const int64_t row : wanted) {
    const BlockTask* task =
        &*std::ranges::lower_bound(tasks, row, {}, [](const BlockTask& each) { return each.rows.back(); });
    const int64_t place = std::ranges::lower_bound(task->rows, row) - task->rows.begin();
    if (!stretches.empty() && stretches.back().task == task &&
        stretches.back().first + stretches.back().count == place) {
      ++stretches.back().count;
    } else {
      stretches.push_back({task, place, 1});
    }
  }
  for (size_t column = 0; column < builders.size(); ++column) {
    for (const auto& [task, first, count] : stretches) builders[column].append(task->arrays[column], first, count);
  }
  return finish_all(builders);
}

}  // namespace

class RowReader::OpenFiles {
 public:
  OpenFiles(const Dataset& dataset, bool is_remote)
      : dataset_(dataset),
        catalog_(*dataset.catalog()),
        is_remote_(is_remote),
        threads_(threads_to_decode(is_remote)),
        // Direct reads would leave nothing in the page cache for the next call.
        session_(dataset.storage(), IoMode::Mmap, catalog_.options.cache, kBlockMemoryLimit) {}

  std::vector<Array> read(std::span<const int64_t> wanted, const Poll& poll) {
    std::vector<int64_t> sorted(wanted.begin(), wanted.end());
    std::ranges::sort(sorted);
    sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
    std::vector<BlockTask> tasks;
    for (Rows left = sorted; !left.empty();) {
      std::ranges::move(read_some_files(left, poll), std::back_inserter(tasks));
      forget_stalest();
    }
    session_.session().close_descriptors();
    if (tasks.size() == 1 && std::ranges::equal(sorted, wanted)) return std::move(tasks[0].arrays);
    std::vector<ArrayBuilder> builders = builders_for(*dataset_.schema(), session_.pool());
    return in_wanted_order(tasks, wanted, builders);
  }

 private:
  /// As many as may be open at once. It takes their rows from the front of `left`.
  std::vector<BlockTask> read_some_files(Rows& left, const Poll& poll) {
    const bool is_slight = !is_remote_ && left.size() <= kFewRows;
    const auto run_all = [&](size_t count, const std::function<void(size_t)>& action) {
      parallel_for(count, is_slight ? 1 : threads_, action, is_slight ? Poll() : poll);
    };
    std::vector<std::pair<FileAtHand*, Rows>> files;
    for (int64_t rows = 0; !left.empty() && files.size() < kMostOpenFiles && rows < kMostOpenRows;) {
      const auto entry = std::ranges::upper_bound(catalog_.files, left[0], {}, &CatalogFile::first_row) - 1;
      const size_t number = entry - catalog_.files.begin();
      files.emplace_back(&use(number), take_below(left, entry->first_row + entry->rows));
      rows += cost_in_rows(number);
    }
    std::vector<std::vector<BlockTask>> by_file(files.size());
    const auto list = [&](size_t index) { by_file[index] = tasks_of(*files[index].first, files[index].second); };
    if (std::ranges::all_of(files, [](const auto& file) { return file.first->reader != nullptr; })) {
      parallel_for(files.size(), 1, list);
    } else {
      run_all(files.size(), list);
    }

    std::vector<BlockTask> tasks;
    for (std::vector<BlockTask>& some : by_file) std::ranges::move(some, std::back_inserter(tasks));
    // A compressed file of records is read from its start, so its blocks go to one thread, in order.
    std::vector<std::span<BlockTask>> turns;
    for (BlockTask& task : tasks) {
      const bool goes_on = !turns.empty() && turns.back()[0].file == task.file && task.file->reader->is_sequential();
      if (!goes_on) turns.emplace_back(&task, 0);
      turns.back() = {turns.back().data(), turns.back().size() + 1};
    }
    // The first block may be where the last call ended, and the last where the next begins.
    std::optional<Position> earlier = std::exchange(position_, {});
    run_all(turns.size(), [&](size_t index) {
      Position position = index == 0 && earlier ? *std::exchange(earlier, {}) : Position();
      for (BlockTask& task : turns[index]) read_block(task, position);
      if (index + 1 == turns.size()) position_.emplace(std::move(position));
    });
    return tasks;
  }

  std::vector<BlockTask> tasks_of(FileAtHand& file, Rows rows) {
    if (!file.reader)
      file.reader = std::make_unique<ShardReader>(dataset_, file.number, session_.session(), session_.pool());
    const int64_t earlier = std::exchange(file.rows_read, file.rows_read + std::ssize(rows));
    if (earlier < kManyRows && file.rows_read >= kManyRows) file.reader->expect_many_parts();
    const int64_t first_row = catalog_.files[file.number].first_row;
    std::vector<BlockTask> tasks;
    while (!rows.empty()) {
      const auto [block, extent] = file.reader->find_block(rows[0] - first_row);
      tasks.push_back({&file, block, extent, take_below(rows, first_row + extent.first_row + extent.rows), {}});
    }
    return tasks;
  }

  void read_block(BlockTask& task, Position& position) {
    const CatalogFile& entry = catalog_.files[task.file->number];
    const int64_t start = entry.first_row + task.extent.first_row;
    std::vector<ArrayBuilder> builders = builders_for(*dataset_.schema(), session_.pool());
    io::read_in_place([&] {
      Rows left = task.rows;
      if (is_sparse(task, entry)) read_parts(task, start, left, position, builders);
      if (left.empty()) return;
      if (!position.can_reach(left[0], left.back() + 1 - left[0])) {
        const std::scoped_lock lock(task.file->mutex);
        position.move_to(task.file->reader->fetch(task.block, memory_limit_for(task)), start, task.extent.rows);
      }
      position.read(left, builders);
    });
    task.arrays = finish_all(builders);
  }

  int64_t memory_limit_for(const BlockTask& task) const {
    if (!is_remote_) return kBlockMemoryLimit;
    return std::clamp(count_runs(task.rows) * kRemoteRunCostBytes, kBlockMemoryLimit, kRemoteBlockMemoryLimit);
  }

  // A remote block comes whole, since that is what the cache keeps and a request is dear.
  bool is_sparse(const BlockTask& task, const CatalogFile& entry) const {
    const int64_t runs = count_runs(task.rows);
    const double share = static_cast<double>(task.extent.rows) / static_cast<double>(entry.rows);
    return !is_remote_ && runs * kRunCostBytes <= static_cast<int64_t>(share * static_cast<double>(entry.status.size));
  }

  /// Takes from the front of `left` what the format can read apart from the rest of the block: all or nothing.
  static void read_parts(const BlockTask& task, int64_t start, Rows& left, Position& position,
                         std::span<ArrayBuilder> into) {
    bool has_parts = true;
    for_each_run_of(task.rows, [&](int64_t first, int64_t count) {
      if (has_parts && !position.can_reach(first, count)) {
        const std::scoped_lock lock(task.file->mutex);
        auto [part, extent] = task.file->reader->part(task.block, {first - start, count});
        has_parts = part != nullptr;
        if (has_parts) position.move_to(std::move(part), start + extent.first_row, extent.rows);
      }
      if (has_parts) position.read(take_below(left, first + count), into);
    });
  }

  /// An open file's part of kMostOpenRows.
  int64_t cost_in_rows(size_t number) const {
    const CatalogFile& entry = catalog_.files[number];
    const bool is_compressed = entry.format->records() != nullptr && seems_compressed(dataset_, number);
    return std::max<int64_t>(entry.rows, is_compressed ? kMostOpenRows / kMostOpenCompressedFiles : 0);
  }

  FileAtHand& use(size_t number) {
    const auto [place, is_new] = places_.try_emplace(number);
    if (is_new) {
      files_.emplace_front().number = number;
      place->second = files_.begin();
      open_rows_ += cost_in_rows(number);
    }
    files_.splice(files_.begin(), files_, place->second);
    return files_.front();
  }

  void forget_stalest() {
    for (; files_.size() > 1 && (files_.size() > kMostOpenFiles || open_rows_ > kMostOpenRows); files_.pop_back()) {
      open_rows_ -= cost_in_rows(files_.back().number);
      places_.erase(files_.back().number);
    }
  }

  const Dataset& dataset_;
  const Catalog& catalog_;
  bool is_remote_;
  int threads_;
  ScopedSession session_;
  /// The latest used comes first.
  std::list<FileAtHand> files_;
  std::unordered_map<size_t, std::list<FileAtHand>::iterator> places_;
  int64_t open_rows_ = 0;
  std::optional<Position> position_;
};

RowReader::RowReader(Dataset dataset) : dataset_(std::move(dataset)), is_remote_(dataset_.is_remote()) {}

RowReader::~RowReader() = default;

Batch RowReader::take(std::span<const int64_t> indices, const Poll& poll) {
  std::vector<int64_t> wanted(indices.size());
  std::ranges::transform(indices, wanted.begin(), [this](int64_t index) { return dataset_.stored_row(index); });
  // After an error nothing is kept, since a cursor may have stopped anywhere.
  std::unique_ptr<OpenFiles> files = files_ ? std::move(files_) : std::make_unique<OpenFiles>(dataset_, is_remote_);
  auto arrays = std::make_shared<const std::vector<Array>>(files->read(wanted, poll));
  if (!is_remote_) files_ = std::move(files);
  return {.schema = dataset_.schema(),
          .arrays = std::move(arrays),
          .first_row = 0,
          .rows = std::ssize(indices),
          .real_rows = std::ssize(indices)};
}

}  // namespace headrace
