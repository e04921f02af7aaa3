#pragma once

#include <memory>
#include <vector>

#include "headrace/loader/course.h"

namespace headrace {

/// For streams whose rows are counted and are delivered as they are stored. Its order is a Schedule.
/// Refuses a memory budget or a cache that is too small.
std::unique_ptr<Course> counted_course(std::vector<Stream> streams, const LoaderSettings& settings,
                                       std::shared_ptr<StageCounters> counters);

}  // namespace headrace
