#pragma once

#include <cstdint>
#include <functional>

#include "headrace/loader/state.h"

namespace headrace {

class Course;

/// Where a loader stood, for a caller that takes batches ahead of the loop. It holds until a state is loaded.
struct Bookmark {
  SavedState state;
  /// Of the batch that was delivered last: its epoch, its step in that, and its first row in the global batch.
  Place place;
  int64_t slot = 0;
  std::function<void(Course&)> restore;
};

}  // namespace headrace
