#include "headrace/loader/loader.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/base/process.h"
#include "headrace/loader/meter.h"
#include "headrace/loader/pipeline.h"
#include "headrace/loader/progress.h"

namespace headrace {
namespace {

LoaderContext make_context(Dataset dataset, const LoaderSettings& settings) {
  LoaderContext context;
  context.order = choose_order(dataset, settings);
  context.io = settings.io;
  context.profile = Profile::measure(dataset);
  context.sizing = Sizing::choose(context.profile, dataset.rows(), context.order, settings);
  context.counters = std::make_shared<StageCounters>();
  context.dataset = std::move(dataset);
  return context;
}

/// Stops a pipeline at the end of the scope. Declared before a lock, it waits for the threads once that is free.
struct Retired {
  Retired() = default;
  Retired(const Retired&) = delete;
  Retired& operator=(const Retired&) = delete;
  ~Retired() {
    if (pipeline) pipeline->stop();
  }

  std::shared_ptr<Pipeline> pipeline;
};

}  // namespace

class Loader::Implementation {
 public:
  Implementation(Dataset dataset, const LoaderSettings& settings)
      : settings(settings),
        context(make_context(std::move(dataset), settings)),
        progress(EpochOrder(context.order, context.dataset.rows(), 0).batches(), settings) {}

  std::unique_lock<std::mutex> lock() {
    if (!owner_.is_current()) [[unlikely]] {
      recover_from_fork();
    }
    return std::unique_lock(mutex_);
  }

  void check_open() const {
    if (is_closed) fail(ErrorKind::Usage, "the loader is closed");
  }

  void launch() {
    // The pool lasts from one iteration to the next, since fresh memory is slow to touch.
    if (!context.pool) context.pool = std::make_shared<BufferPool>(context.sizing.budget);
    pipeline = std::make_shared<Pipeline>(context, progress.remaining());
  }

  void retire(Retired& retired) {
    meter.note_chunk(std::exchange(chunk, {}));
    retired.pipeline = std::move(pipeline);
  }

  /// After the position has changed. An iteration that has delivered nothing carries on from there.
  void reposition(bool had_delivered, Retired& retired) {
    retire(retired);
    if (retired.pipeline && !had_delivered) launch();
  }

  std::optional<Batch> cut_batch() {
    if (chunk.first_row == chunk.rows) {
      std::optional<Batch> next = pipeline->try_pop();
      if (!next) return std::nullopt;
      meter.note_chunk(std::exchange(chunk, *std::move(next)));
      meter.note_arrival(!progress.has_delivered());
    }
    Batch batch = chunk;
    batch.rows = std::min(context.order.batch_size, chunk.rows - chunk.first_row);
    batch.real_rows = std::min(batch.rows, chunk.real_rows - chunk.first_row);
    chunk.first_row += batch.rows;
    progress.note_delivery();
    meter.note_batch(batch);
    return batch;
  }

  SavedState state() const {
    return {progress.position(), context.order, context.dataset.rows(), context.dataset.fingerprint()};
  }

  int64_t peak_bytes() const { return std::max(earlier_peak_bytes, context.pool ? context.pool->peak_bytes() : 0); }

  const LoaderSettings settings;
  LoaderContext context;
  Progress progress;
  DeliveryMeter meter;
  int64_t earlier_peak_bytes = 0;
  bool is_closed = false;

  Iteration iteration = 0;
  /// The last iteration that ran to its end.
  Iteration exhausted = 0;
  /// Null unless `iteration` is running.
  std::shared_ptr<Pipeline> pipeline;
  /// Its `first_row` is the next to deliver, and its `rows` count from the start.
  Batch chunk;

 private:
  // The parent's threads are gone, and may have held any lock. What they used is left as it is, for good.
  void recover_from_fork() {
    std::construct_at(&mutex_);
    std::construct_at(&pipeline);
    std::construct_at(&context.pool);
    owner_ = {};
  }

  OwningProcess owner_;
  std::mutex mutex_;
};

Loader::Loader(Dataset dataset, const LoaderSettings& settings)
    : implementation_(std::make_unique<Implementation>(std::move(dataset), settings)) {}

Loader::~Loader() { close(); }

std::optional<int64_t> Loader::length() const { return implementation_->progress.length(); }

std::optional<int64_t> Loader::shuffle_window() const {
  const auto lock = implementation_->lock();
  const OrderSettings& order = implementation_->context.order;
  return order.shuffle == Shuffle::Rows ? std::optional(order.window_rows) : std::nullopt;
}

Loader::Iteration Loader::start() {
  Implementation& self = *implementation_;
  {
    // The old threads and memory go before the new ones come.
    Retired retired;
    const auto lock = self.lock();
    self.retire(retired);
  }
  Retired raced;
  const auto lock = self.lock();
  self.check_open();
  self.retire(raced);
  if (self.progress.has_delivered()) self.progress.finish_loop();
  self.launch();
  return ++self.iteration;
}

std::optional<Batch> Loader::next_if_ready(Iteration iteration) {
  Implementation& self = *implementation_;
  const auto lock = self.lock();
  return iteration == self.iteration && self.pipeline ? self.cut_batch() : std::nullopt;
}

std::optional<Batch> Loader::next(Iteration iteration, const Poll& poll) {
  Implementation& self = *implementation_;
  Retired retired;
  std::shared_ptr<Pipeline> pipeline;
  for (int64_t waited = 0;;) {
    {
      const auto lock = self.lock();
      self.meter.note_wait(waited, !self.progress.has_delivered());
      if (iteration == self.exhausted) return std::nullopt;
      self.check_open();
      if (iteration != self.iteration || !self.pipeline) {
        throw Error(ErrorKind::Usage,
                    "this iterator was stopped by a newer one, a change of position, an error or a fork",
                    "a loader runs one loop at a time; call iter() on it again");
      }
      if (self.progress.is_at_end()) {
        self.exhausted = iteration;
        self.progress.finish_loop();
        self.retire(retired);
        return std::nullopt;
      }
      if (std::optional<Batch> batch = self.cut_batch()) return batch;
      pipeline = self.pipeline;
    }
    if (poll && std::chrono::nanoseconds(waited) >= kPollInterval) poll();
    const int64_t start = now_nanoseconds();
    try {
      pipeline->wait(kPollInterval);
    } catch (...) {
      stop(iteration);
      throw;
    }
    waited = now_nanoseconds() - start;
  }
}

void Loader::stop(Iteration iteration) {
  Retired retired;
  const auto lock = implementation_->lock();
  if (iteration == implementation_->iteration) implementation_->retire(retired);
}

void Loader::close() {
  Implementation& self = *implementation_;
  Retired retired;
  std::shared_ptr<BufferPool> pool;
  const auto lock = self.lock();
  self.is_closed = true;
  self.retire(retired);
  self.earlier_peak_bytes = self.peak_bytes();
  pool.swap(self.context.pool);
}

std::string Loader::save_state() const {
  const auto lock = implementation_->lock();
  return implementation_->state().to_json();
}

void Loader::load_state(const std::string& json) {
  Implementation& self = *implementation_;
  const SavedState saved = SavedState::from_json(json);
  Retired retired;
  const auto lock = self.lock();
  self.check_open();
  // What was worked out from the data yields to the state, so that a release that works it out differently resumes too.
  SavedState current = self.state();
  current.order.piece_rows = saved.order.piece_rows;
  if (!self.settings.shuffle_window) current.order.window_rows = saved.order.window_rows;
  saved.check_matches(current);
  self.context.sizing = Sizing::choose(self.context.profile, current.rows, current.order, self.settings);
  self.context.order = current.order;
  const bool had_delivered = self.progress.has_delivered();
  self.progress.restore(saved.position);
  self.reposition(had_delivered, retired);
}

void Loader::set_epoch(int64_t epoch) {
  Implementation& self = *implementation_;
  Retired retired;
  const auto lock = self.lock();
  const bool had_delivered = self.progress.has_delivered();
  self.progress.set_epoch(epoch);
  self.reposition(had_delivered, retired);
}

LoaderStatistics Loader::statistics() const {
  Implementation& self = *implementation_;
  const auto lock = self.lock();
  LoaderStatistics statistics = self.meter.report(self.chunk, *self.context.counters);
  statistics.peak_buffer_bytes = self.peak_bytes();
  statistics.delegated_columns = self.context.dataset.delegated_columns();
  return statistics;
}

}  // namespace headrace
