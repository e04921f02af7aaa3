#include "headrace/loader/scan/course.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "headrace/base/hash.h"
#include "headrace/loader/scan/director.h"
#include "headrace/loader/scan/forecast.h"
#include "headrace/loader/scan/resume.h"

namespace headrace {
namespace {

// On another thread, so that this one can be interrupted.
int64_t count_interruptibly(Census& census, Crew& crew, int64_t first_epoch, const Poll& poll) {
  ThreadPool thread("headrace-plan", 1);
  auto steps = submit(thread, [&] { return census.steps_in_loop(crew, first_epoch); });
  while (steps.wait_for(kPollInterval) != std::future_status::ready) {
    if (poll) poll();
  }
  return steps.get();
}

class ScanningCourse final : public Course {
 public:
  ScanningCourse(std::vector<Stream> streams, LoaderSettings settings, std::shared_ptr<StageCounters> counters)
      : streams_(std::move(streams)), settings_(std::move(settings)), resources_{std::move(counters)} {
    make_resources();
    adopt(ScanPlan::make(streams_, settings_, nullptr));
  }

  const OrderSettings& order() const override { return plan_->order; }
  int64_t memory_budget() const override { return plan_->budget; }
  bool is_empty() const override { return settings_.steps ? settings_.steps == 0 : settings_.epochs == 0; }

  double duplication() const override {
    const std::vector<int64_t> nodes = bytes_of_nodes(*plan_);
    double bytes = 0;
    for (const ScanStream& stream : plan_->streams) bytes += static_cast<double>(stream.line.bytes());
    return bytes > 0 ? std::reduce(nodes.begin(), nodes.end(), 0.0) / bytes : 1;
  }

  Measure length() const override {
    return [plan = plan_, resources = resources_, census = census_, first = place_.epoch](const Poll& poll) {
      const LoaderSettings& settings = plan->settings;
      std::optional<int64_t> steps = settings.steps;
      if (!steps && settings.epochs) {
        plan->check_countable();
        Crew crew(plan, resources, std::make_shared<BufferPool>(plan->budget));
        steps = count_interruptibly(*census, crew, first, poll);
      }
      return steps ? std::optional(*steps * plan->batches_in_step()) : std::nullopt;
    };
  }

  std::shared_ptr<Iterating> launch(std::shared_ptr<BufferPool> pool) override {
    auto director =
        std::make_shared<Director>(std::make_unique<Crew>(plan_, resources_, std::move(pool)), census_, place_);
    director_ = director.get();
    is_at_end_ = false;
    return director;
  }

  std::optional<Delivery> try_pop() override {
    std::optional<Director::Arrival> arrival = director_->try_pop();
    if (arrival && arrival->rows.delivery.is_empty()) is_at_end_ = true;
    if (!arrival || is_at_end_) return std::nullopt;
    place_ = std::move(arrival->start);
    batch_tokens_ = std::move(arrival->rows.tokens);
    next_batch_ = batch_;
    return std::move(arrival->rows.delivery);
  }

  void note_delivery() override {
    if (!batch_tokens_.empty()) tokens_ += batch_tokens_[next_batch_++];
    if (++batch_ == plan_->batches_in_step()) {
      batch_ = 0;
      ++place_.step;
    }
    has_delivered_ = true;
  }

  int64_t batches_into_step() const override { return batch_; }
  bool has_delivered() const override { return has_delivered_; }
  bool is_at_end() const override { return is_at_end_; }

  void finish_loop() override { move_to(present_epoch() + static_cast<int64_t>(place_.step > 0 || batch_ > 0)); }

  void set_epoch(int64_t epoch) override {
    if (has_delivered_ || (epoch != place_.epoch && epoch != present_epoch())) move_to(epoch);
  }

  SavedState state() const override {
    SavedState state = describe(*plan_);
    state.position = {place_.epoch, place_.step, batch_};
    ScanState& scan = state.scan.emplace(scan_state(*plan_));
    scan.epochs_done = place_.epochs_done;
    for (int64_t lane = plan_->seat.first_lane; lane < plan_->seat.end_lane; ++lane) {
      const auto found = place_.lanes.find(lane);
      scan.lane_marks[lane] = found == place_.lanes.end() ? "" : found->second.spell(mark_key(lane));
    }
    return state;
  }

  Bookmark bookmark() const override {
    auto restore = [plan = plan_, place = place_, batch = batch_, has_delivered = has_delivered_](Course& course) {
      auto& self = dynamic_cast<ScanningCourse&>(course);
      if (std::exchange(self.plan_, plan) != plan) self.census_ = std::make_shared<Census>();
      self.place_ = place;
      self.batch_ = batch;
      self.has_delivered_ = has_delivered;
    };
    return {.state = state(),
            .place = {present_epoch(), batch_ > 0 ? place_.step : place_.step - 1},
            .restore = std::move(restore)};
  }

  void load(const SavedState& saved, bool remix) override {
    const ScanState& scan = require_scan(saved);
    adopt(resumed_plan(saved, streams_, settings_, remix));
    place_ = {saved.position.epoch, scan.epochs_done, saved.position.step};
    // A state from a longer loop carries on in the epoch that it had reached.
    if (place_.epochs_done >= settings_.epochs) place_.epoch += std::exchange(place_.epochs_done, 0);
    for (const auto& [lane, text] : scan.lane_marks) {
      std::optional<LaneMark> mark = LaneMark::read(text, mark_key(lane));
      if (mark && mark->step <= place_.step) place_.lanes[lane] = *std::move(mark);
    }
    batch_ = saved.position.batch;
    has_delivered_ = false;
  }

  void add_statistics(LoaderStatistics& statistics) const override {
    statistics.tokens = tokens_;
    for (const auto& skipped : resources_.skipped) {
      statistics.skipped_rows += skipped->count();
      std::ranges::move(skipped->messages(), std::back_inserter(statistics.skipped_causes));
    }
  }

  void recover_from_fork() override {
    std::construct_at(&census_, std::make_shared<Census>());
    std::construct_at(&resources_, ScanResources{resources_.counters});
    make_resources();
  }

 private:
  void make_resources() {
    if (settings_.pack) resources_.encoder = std::make_shared<DocumentEncoder>(*settings_.pack);
    for (const Stream& stream : streams_) {
      resources_.skipped.push_back(std::make_shared<SkippedRows>(stream.dataset.skip_bad()));
    }
  }

  void adopt(ScanPlan plan) {
    const bool has_epochs = !settings_.steps && settings_.epochs > 0;
    if (has_epochs && (plan.has_proportions || !plan.serves_every_lane())) plan.check_countable();
    plan_ = std::make_shared<const ScanPlan>(std::move(plan));
    census_ = std::make_shared<Census>();
  }

  int64_t present_epoch() const { return place_.epoch + place_.epochs_done; }
  uint64_t mark_key(int64_t lane) const { return hash_combine(hash_combine(plan_->run, present_epoch()), lane); }

  void move_to(int64_t epoch) {
    if (plan_->order.phases.size() > 1) {
      // Changes of the mix belong to the loop in which they were made.
      SavedState latest = state();
      latest.order.phases = {{.rows = latest.order.phases.back().rows}};
      adopt(ScanPlan::make(streams_, settings_, &latest));
    }
    place_ = {.epoch = epoch};
    batch_ = 0;
    has_delivered_ = false;
  }

  std::vector<Stream> streams_;
  LoaderSettings settings_;
  ScanResources resources_;
  std::shared_ptr<const ScanPlan> plan_;
  std::shared_ptr<Census> census_;
  Director* director_ = nullptr;

  Checkpoint place_;
  int64_t batch_ = 0;
  bool has_delivered_ = false;
  bool is_at_end_ = false;

  /// Of the present delivery.
  std::vector<int64_t> batch_tokens_;
  int64_t next_batch_ = 0;
  int64_t tokens_ = 0;
};

}  // namespace

std::unique_ptr<Course> scanning_course(std::vector<Stream> streams, const LoaderSettings& settings,
                                        std::shared_ptr<StageCounters> counters) {
  return std::make_unique<ScanningCourse>(std::move(streams), settings, std::move(counters));
}

}  // namespace headrace
