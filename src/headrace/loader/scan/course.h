#pragma once

#include <memory>
#include <vector>

#include "headrace/loader/course.h"

namespace headrace {

/// For rows that are not counted beforehand: packed, behind a view, or in files without an index. See ScanPlan.
std::unique_ptr<Course> scanning_course(std::vector<Stream> streams, const LoaderSettings& settings,
                                        std::shared_ptr<StageCounters> counters);

}  // namespace headrace
