#pragma once

#include <vector>

#include "headrace/loader/forecast.h"
#include "headrace/loader/scan/plan.h"

namespace headrace {

/// Of one pass over every stream, with all its columns. The rows and steps are estimates, before any view or packing.
Forecast forecast_scan(const ScanPlan& plan);

/// What each node reads in that pass.
std::vector<int64_t> bytes_of_nodes(const ScanPlan& plan);

}  // namespace headrace
