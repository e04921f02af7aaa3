#include "headrace/base/process.h"

#include <pthread.h>

#include <atomic>

namespace headrace {

uint64_t OwningProcess::count_forks() {
  static std::atomic<uint64_t> forks{0};
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks.load(std::memory_order_relaxed);
}

}  // namespace headrace
