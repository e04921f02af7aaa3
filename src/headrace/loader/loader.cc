#include "headrace/loader/loader.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/base/hash.h"
#include "headrace/base/process.h"
#include "headrace/loader/forecast.h"
#include "headrace/loader/meter.h"
#include "headrace/loader/pipeline.h"
#include "headrace/loader/progress.h"
#include "headrace/loader/resume.h"

namespace headrace {
namespace {

void check_cache(const Streams& streams, const OrderSettings& order, const LoaderSettings& settings) {
  if (!settings.cache) return;
  int64_t minimum = 0;
  for (size_t i = 0; i < streams.sources.size(); ++i) {
    if (streams.sources[i].is_remote) minimum += least_cache_bytes(streams.shapes[i], i, order, settings.world);
  }
  if (settings.cache->limit >= minimum) return;
  throw Error(ErrorKind::Usage,
              concat("the cache is too small: it holds ", describe_size(settings.cache->limit),
                     ", and this run needs at least ", describe_size(minimum), " on each node"),
              "raise the cache's limit, or pass cache=False and download some bytes more than once");
}

uint64_t identify_run(const Streams& streams, const OrderSettings& order) {
  uint64_t run = hash_combine(hash_combine(order.seed, order.global_batch_size), order.lanes);
  for (const StreamIdentity& stream : identify(streams)) run = hash_combine(run, stream.fingerprint);
  return run;
}

/// Refuses an order that the memory budget or the cache cannot serve.
LoaderContext with_order(LoaderContext context, OrderSettings order) {
  const LoaderSettings& settings = context.settings;
  context.seat = Seat(order, settings.world.rank, 1, settings.world.size);
  context.sizing = Sizing::choose(*context.streams, order, context.seat, settings);
  check_cache(*context.streams, order, settings);
  context.run = identify_run(*context.streams, order);
  context.schedule = make_schedule(context.streams->shapes, std::move(order));
  return context;
}

LoaderContext make_context(std::vector<Stream> streams, const LoaderSettings& settings) {
  LoaderContext context{.settings = settings,
                        .streams = std::make_shared<const Streams>(Streams::measure(std::move(streams), settings)),
                        .counters = std::make_shared<StageCounters>()};
  OrderSettings order = choose_order(context.streams->shapes, settings);
  return with_order(std::move(context), std::move(order));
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
  Implementation(std::vector<Stream> streams, const LoaderSettings& settings)
      : context(make_context(std::move(streams), settings)), progress(context.schedule, settings, {}) {}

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
    batches_to_skip = progress.position().batch;
  }

  void retire(Retired& retired) {
    meter.note_delivery(std::exchange(delivery, {}));
    retired.pipeline = std::move(pipeline);
  }

  /// After the position has changed. An iteration that has delivered nothing carries on from there.
  void reposition(bool had_delivered, Retired& retired) {
    retire(retired);
    if (retired.pipeline && !had_delivered) launch();
  }

  std::optional<Batch> cut_batch() {
    if (delivery.is_empty()) {
      std::optional<Delivery> next = pipeline->try_pop();
      if (!next) return std::nullopt;
      meter.note_delivery(std::exchange(delivery, *std::move(next)));
      meter.note_arrival(!progress.has_delivered());
      for (; batches_to_skip > 0; --batches_to_skip) delivery.take();
    }
    Batch batch = delivery.take();
    // Even a short batch is never empty.
    const int64_t least_rows = context.settings.last_batch == LastBatch::Pad ? context.settings.batch_size : 1;
    if (batch.rows < least_rows) [[unlikely]] {
      batch = padded(batch, least_rows, *context.pool);
    }
    progress.note_delivery();
    meter.note_batch(batch);
    return batch;
  }

  SavedState state() const {
    return {progress.position(), context.order(), identify(*context.streams), context.settings.batch_size,
            context.settings.world.size};
  }

  int64_t peak_bytes() const { return std::max(earlier_peak_bytes, context.pool ? context.pool->peak_bytes() : 0); }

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
  Delivery delivery;
  /// Those of the first step that were delivered before a resume.
  int64_t batches_to_skip = 0;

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

Loader::Loader(std::vector<Stream> streams, const LoaderSettings& settings)
    : implementation_(std::make_unique<Implementation>(std::move(streams), settings)) {}

Loader::~Loader() { close(); }

std::optional<int64_t> Loader::length() const {
  const auto lock = implementation_->lock();
  return implementation_->progress.length();
}

OrderSettings Loader::order() const {
  const auto lock = implementation_->lock();
  return implementation_->context.order();
}

std::optional<double> Loader::download_factor() const {
  const auto lock = implementation_->lock();
  const LoaderContext& context = implementation_->context;
  if (std::ranges::none_of(context.streams->sources, &StreamSource::is_remote)) return std::nullopt;
  return lane_duplication(context.order(), context.settings.world);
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

void Loader::load_state(const std::string& json, bool remix) {
  Implementation& self = *implementation_;
  const SavedState saved = SavedState::from_json(json);
  Retired retired;
  const auto lock = self.lock();
  self.check_open();
  const LoaderSettings& settings = self.context.settings;
  LoaderContext context = with_order(self.context, resumed_order(saved, *self.context.streams, settings, remix));
  const bool had_delivered = self.progress.has_delivered();
  self.progress = Progress(context.schedule, settings, saved.position);
  self.context = std::move(context);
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
  LoaderStatistics statistics = self.meter.report(self.delivery, *self.context.counters);
  statistics.peak_buffer_bytes = self.peak_bytes();
  for (const StreamSource& source : self.context.streams->sources) {
    for (const std::string& name : source.dataset.delegated_columns()) {
      if (std::ranges::count(statistics.delegated_columns, name) == 0) statistics.delegated_columns.push_back(name);
    }
  }
  return statistics;
}

}  // namespace headrace
