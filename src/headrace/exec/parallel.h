#pragma once

#include <chrono>
#include <cstddef>
#include <functional>

#include "headrace/exec/machine.h"

namespace headrace {

/// Called on the caller's thread while it waits. It throws to stop the wait, which is how Ctrl-C gets through.
using Poll = std::function<void()>;
inline constexpr std::chrono::milliseconds kPollInterval{50};

/// Runs `action(0)` to `action(count - 1)` on up to `threads` threads. If some throw, the error is the first one's,
/// whatever the timing, and later ones may not run. A count of one runs on the calling thread, as does the work
/// of one thread if there is nothing to poll. Once `poll` has thrown, actions see is_thread_stopping.
void parallel_for(size_t count, int threads, const std::function<void(size_t)>& action, const Poll& poll = {});

}  // namespace headrace
