#include "headrace/loader/counted_course.h"

#include <utility>

#include "headrace/base/error.h"
#include "headrace/base/hash.h"
#include "headrace/loader/forecast.h"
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

class CountedCourse final : public Course {
 public:
  explicit CountedCourse(LoaderContext context)
      : context_(std::move(context)), progress_(context_.schedule, context_.settings, {}) {}

  const OrderSettings& order() const override { return context_.order(); }
  int64_t memory_budget() const override { return context_.sizing.budget; }
  double duplication() const override { return lane_duplication(order(), context_.settings.world); }
  Measure length() const override {
    return [length = progress_.length()](const Poll&) { return length; };
  }
  bool is_empty() const override { return progress_.length() == 0; }

  std::shared_ptr<Iterating> launch(std::shared_ptr<BufferPool> pool) override {
    LoaderContext context = context_;
    context.pool = std::move(pool);
    auto pipeline = std::make_shared<Pipeline>(std::move(context), progress_.remaining());
    pipeline_ = pipeline.get();
    return pipeline;
  }
  std::optional<Delivery> try_pop() override { return pipeline_->try_pop(); }
  void note_delivery() override { progress_.note_delivery(); }
  int64_t batches_into_step() const override { return progress_.position().batch; }
  bool has_delivered() const override { return progress_.has_delivered(); }
  bool is_at_end() const override { return progress_.is_at_end(); }
  void finish_loop() override { progress_.finish_loop(); }
  void set_epoch(int64_t epoch) override { progress_.set_epoch(epoch); }

  SavedState state() const override {
    return {progress_.position(), order(), identify(*context_.streams), context_.settings.batch_size,
            context_.settings.world.size};
  }

  Bookmark bookmark() const override {
    return {.state = state(), .place = progress_.last_place(), .restore = [progress = progress_](Course& course) {
              dynamic_cast<CountedCourse&>(course).progress_ = progress;
            }};
  }

  void load(const SavedState& saved, bool remix) override {
    LoaderContext context = with_order(context_, resumed_order(saved, *context_.streams, context_.settings, remix));
    progress_ = LoopProgress(context.schedule, context.settings, saved.position);
    context_ = std::move(context);
  }

 private:
  LoaderContext context_;
  LoopProgress progress_;
  Pipeline* pipeline_ = nullptr;
};

}  // namespace

std::unique_ptr<Course> counted_course(std::vector<Stream> streams, const LoaderSettings& settings,
                                       std::shared_ptr<StageCounters> counters) {
  LoaderContext context{.settings = settings,
                        .streams = std::make_shared<const Streams>(Streams::measure(std::move(streams), settings)),
                        .counters = std::move(counters)};
  OrderSettings order = choose_order(context.streams->shapes, settings);
  return std::make_unique<CountedCourse>(with_order(std::move(context), std::move(order)));
}

}  // namespace headrace
