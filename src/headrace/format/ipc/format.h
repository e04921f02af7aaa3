#pragma once

#include <memory>

#include "headrace/format/format.h"

namespace headrace::ipc {

/// Arrow IPC, in both variants.
std::shared_ptr<const Format> make_format();

}  // namespace headrace::ipc
