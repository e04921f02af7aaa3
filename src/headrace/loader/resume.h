#pragma once

#include <vector>

#include "headrace/loader/state.h"
#include "headrace/loader/streams.h"

namespace headrace {

std::vector<StreamIdentity> identify(const Streams& streams);

/// The order with which these streams and settings go on from a state. Refuses one from another run, naming each
/// difference. With `remix`, the weights may differ and streams may have been added at the end.
OrderSettings resumed_order(const SavedState& saved, const Streams& streams, const LoaderSettings& settings,
                            bool remix);

}  // namespace headrace
