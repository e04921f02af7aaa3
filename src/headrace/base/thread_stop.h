#pragma once

#include <atomic>

namespace headrace {

/// Gives the calling thread the flag that its owner sets before joining it. The flag outlives the thread.
void stop_thread_with(const std::atomic<bool>* flag);

/// Whether the calling thread's owner is waiting for it to end. A wait that may be long checks this, and gives up.
bool is_thread_stopping();

}  // namespace headrace
