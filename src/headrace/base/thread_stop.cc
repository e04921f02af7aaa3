#include "headrace/base/thread_stop.h"

namespace headrace {
namespace {

const std::atomic<bool>*& own_flag() {
  thread_local const std::atomic<bool>* flag = nullptr;
  return flag;
}

}  // namespace

void stop_thread_with(const std::atomic<bool>* flag) { own_flag() = flag; }

bool is_thread_stopping() { return own_flag() != nullptr && *own_flag(); }

}  // namespace headrace
