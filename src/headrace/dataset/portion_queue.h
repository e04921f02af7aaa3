#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>

#include "headrace/dataset/scan_route.h"

namespace headrace {

/// A portion's rows, perhaps after a view.
struct DecodedPortion {
  std::string place_of(int64_t row) const;

  std::unique_ptr<Portion> portion;
  /// Which leg it is of, and which of that leg's portions.
  int64_t leg = 0;
  int64_t number = 0;

  Batch rows;
  /// See Portion::viewed_file.
  io::MappedFile* viewed_file = nullptr;
  /// Before the view.
  int64_t stored_rows = 0;
  /// False if the view may have changed which row is which.
  bool has_stored_rows = true;
  /// Whether nothing else uses the rows' memory, so that batches may be cut from it.
  bool owns_rows = false;
};

/// The portions of some legs, in order, and which to work on next. It starts no thread: any may claim a step and run
/// it. One step at a time moves a leg's scanner, and then decodes while the next does. Thread-safe.
class PortionQueue {
  struct OpenLeg;

 public:
  /// How far ahead to work.
  struct Reach {
    /// The next portions in order, of however many legs. A small file's counts as a part of one.
    int64_t portions = 0;
    /// One thread decompresses a file, so others start on the files behind it, up to this many files at once.
    int64_t compressed_files = 1;
    /// The most portions that those hold.
    int64_t early_portions = 0;
  };
  /// What is worth holding to decompress so many files at once.
  static int64_t early_portions_for(int64_t compressed_files);

  using Open = std::function<std::unique_ptr<Scanner>(const ScanRoute&, size_t leg)>;
  using Decode = std::function<void(DecodedPortion&)>;
  using Step = OpenLeg;

  /// It starts at `first_leg`, with no reach.
  PortionQueue(ScanRoute route, size_t first_leg, Open open, Decode decode);

  /// The reach in order shrinks by each portion that is popped.
  void reach_at_least(Reach reach);
  /// No more steps are given out, and `pop` throws this, if it is not null.
  void close(std::exception_ptr error = nullptr);

  /// Null if there is none for now. Every step that is claimed must be run.
  Step* claim();
  /// Waits while a running step may yet make room for another.
  Step* await_step();
  /// `after_scanning` is called when the leg's next step can be claimed. It does not throw, and neither does this.
  void run(Step* step, const std::function<void()>& after_scanning = {});

  /// Whether `pop` has an answer, or gets one in that time.
  bool is_ready(std::chrono::milliseconds patience = {});
  /// Null at the end. An error comes in its turn, and stays.
  std::shared_ptr<const DecodedPortion> pop();

 private:
  struct Slot {
    DecodedPortion decoded;
    std::exception_ptr error;
    int64_t weight = 0;
    bool is_ready = false;
  };
  using Slots = std::deque<std::shared_ptr<Slot>>;

  /// Weights are bytes, as far as they can be foreseen.
  struct OpenLeg {
    size_t index = 0;
    bool is_compressed = false;
    int64_t portion_weight = 0;
    int64_t weight_to_come = 0;
    int64_t next_portion = 0;
    bool is_claimed = false;
    bool has_ended = false;
    Slots slots;
    /// For whoever has claimed it.
    std::unique_ptr<Scanner> scanner;
    /// How many legs had ended by then.
    size_t legs_ended = 0;
  };

  OpenLeg describe(size_t index) const;
  bool is_first_leg_compressed() const;
  Step* find_step();
  /// With a null slot if the leg has no more portions.
  void finish_scanning(OpenLeg& leg, const std::shared_ptr<Slot>& slot);
  bool has_answer() const;

  ScanRoute route_;
  Open open_;
  Decode decode_;

  std::mutex mutex_;
  std::condition_variable answered_;
  std::condition_variable scanned_;
  Reach reach_;
  int64_t weight_in_reach_ = 0;
  bool is_closed_ = false;
  std::exception_ptr error_;
  /// All that come before any portion which is still to be scanned. Those of the first open leg are here too.
  Slots in_order_;
  int64_t weight_in_order_ = 0;
  int64_t early_weight_ = 0;
  /// The first has not ended.
  std::deque<OpenLeg> open_legs_;
  size_t next_leg_;
  /// Nobody looks past an error.
  size_t end_leg_;
  int64_t claimed_ = 0;
};

}  // namespace headrace
