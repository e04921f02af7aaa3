#pragma once

#include <vector>

#include "headrace/loader/scan/plan.h"

namespace headrace {

/// These two hold all of a state but its position.
SavedState describe(const ScanPlan& plan);
ScanState scan_state(const ScanPlan& plan);

/// Refuses the state of a run whose rows were counted.
const ScanState& require_scan(const SavedState& saved);

/// The plan with which these streams and settings go on from a state. Refuses one from another run, naming each
/// difference. With `remix`, proportions may differ and streams may have been added at the end.
ScanPlan resumed_plan(const SavedState& saved, const std::vector<Stream>& streams, const LoaderSettings& settings,
                      bool remix);

}  // namespace headrace
