#pragma once

#include <memory>
#include <vector>

#include "headrace/dataset/portion_queue.h"
#include "headrace/loader/scan/crew.h"
#include "headrace/loader/scan/marks.h"

namespace headrace {

/// Some stretches, read one after another and ahead of need, by the crew.
class Track {
 public:
  /// Starts at once.
  Track(Crew& crew, size_t stream, std::vector<ScanLeg> legs, TrackMark start);
  ~Track();
  Track(const Track&) = delete;
  Track& operator=(const Track&) = delete;

  /// Null at the end.
  std::shared_ptr<const DecodedPortion> pop();
  TrackMark mark() const { return mark_; }

 private:
  void request(int64_t depth);

  Crew& crew_;
  ThreadPool& readers_;
  std::shared_ptr<PortionQueue> queue_;
  TrackMark mark_;
};

}  // namespace headrace
