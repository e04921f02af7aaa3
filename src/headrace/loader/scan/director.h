#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "headrace/loader/course.h"
#include "headrace/loader/features/shaper.h"
#include "headrace/loader/scan/census.h"
#include "headrace/loader/scan/draft.h"

namespace headrace {

/// A step of a loop, and where some lanes stood then or before.
struct Checkpoint {
  /// The loop's first epoch, and how many it has finished.
  int64_t epoch = 0;
  int64_t epochs_done = 0;
  int64_t step = 0;
  std::map<int64_t, LaneMark> lanes;
};

/// One iteration over rows that are not counted. A thread takes the rank's lanes through their steps, and the crew does
/// the work. Deliveries come out in order, and so do errors.
class Director final : public Iterating {
 public:
  struct Arrival {
    Checkpoint start;
    /// Empty at the end of the loop.
    ScanDelivery rows;
  };

  Director(std::unique_ptr<Crew> crew, std::shared_ptr<Census> census, Checkpoint start);
  ~Director() override { stop(); }
  Director(const Director&) = delete;
  Director& operator=(const Director&) = delete;

  std::optional<Arrival> try_pop();
  void wait(std::chrono::milliseconds timeout) override;
  void stop() override;

 private:
  struct Slot {
    Arrival arrival;
    std::exception_ptr error;
    int64_t bytes = 0;
    int64_t batches = 0;
    bool is_ready = false;
  };

  void run_loop(Checkpoint place);
  /// Until `end` or, without one, until the lanes run dry.
  void run_steps(const Checkpoint& start, std::optional<int64_t> end);
  /// Sends up to so many steps. These two return false if the steps have ended.
  bool deliver(std::deque<Lane>& lanes, Checkpoint start, int64_t steps, std::optional<int64_t> end);
  bool draft_step(std::deque<Lane>& lanes, std::optional<int64_t> end, Draft& draft);
  /// Fills one of `lane_runs_`, and returns its rows.
  int64_t take_step(Lane& lane, size_t index);
  void send(Checkpoint start, Draft draft);
  ScanDelivery assemble(const Draft& draft);
  void finish(std::exception_ptr error);
  bool has_room() const;
  bool is_front_ready() const { return !slots_.empty() && slots_.front()->is_ready; }

  std::unique_ptr<Crew> crew_;
  const ScanPlan& plan_;
  Shaper shaper_{plan_.settings};
  std::shared_ptr<Census> census_;
  std::vector<std::vector<GroupRun>> lane_runs_;
  /// What each lane must give in this epoch. Empty unless it was counted.
  std::vector<int64_t> counted_rows_;

  std::mutex mutex_;
  std::condition_variable has_room_;
  std::condition_variable front_ready_;
  std::deque<std::shared_ptr<Slot>> slots_;
  int64_t queued_bytes_ = 0;
  int64_t queued_batches_ = 0;
  bool is_stopped_ = false;

  std::once_flag stopped_once_;
  ThreadPool thread_{"headrace-plan", 1};
};

}  // namespace headrace
