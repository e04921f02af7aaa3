#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "headrace/loader/bookmark.h"
#include "headrace/loader/delivery.h"
#include "headrace/loader/settings.h"
#include "headrace/loader/state.h"
#include "headrace/loader/statistics.h"

namespace headrace {

/// The threads of one iteration. Thread-safe.
class Iterating {
 public:
  virtual ~Iterating() = default;
  /// Returns once the next delivery is ready, it is stopped or the time is up. Throws if it failed.
  virtual void wait(std::chrono::milliseconds timeout) = 0;
  /// Waits for the threads, and frees the files and memory.
  virtual void stop() = 0;
};

/// The way that a loader takes through its data, and how far it has come. There is one for rows that are counted
/// beforehand, and one for rows that are not. For one thread at a time.
class Course {
 public:
  /// It may take long, and needs no lock.
  using Measure = std::function<std::optional<int64_t>(const Poll&)>;

  virtual ~Course() = default;

  virtual const OrderSettings& order() const = 0;
  virtual int64_t memory_budget() const = 0;
  /// How many times over the nodes read the data.
  virtual double duplication() const = 0;
  /// Gives the batches in a whole loop, or nothing if it is endless.
  virtual Measure length() const = 0;
  /// Whether a loop is known to have no batch.
  virtual bool is_empty() const = 0;

  /// Starts at the present step.
  virtual std::shared_ptr<Iterating> launch(std::shared_ptr<BufferPool> pool) = 0;
  /// From the last launch, which has not been stopped.
  virtual std::optional<Delivery> try_pop() = 0;
  virtual void note_delivery() = 0;
  /// The batches of the present step that have been delivered.
  virtual int64_t batches_into_step() const = 0;
  /// Whether a batch has been delivered since the position was last set.
  virtual bool has_delivered() const = 0;
  virtual bool is_at_end() const = 0;
  /// Moves to the first epoch that this loop has not touched.
  virtual void finish_loop() = 0;
  /// A position that was just restored is kept if it lies in this epoch.
  virtual void set_epoch(int64_t epoch) = 0;

  virtual SavedState state() const = 0;
  /// Without its `slot`.
  virtual Bookmark bookmark() const = 0;
  /// Changes nothing if it is refused.
  virtual void load(const SavedState& saved, bool remix) = 0;

  virtual void add_statistics(LoaderStatistics& /*statistics*/) const {}
  /// Leaves behind whatever the parent's threads may have held.
  virtual void recover_from_fork() {}
};

}  // namespace headrace
