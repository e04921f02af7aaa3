#pragma once

#include <cstdint>

namespace headrace {

/// Remembers the process that made it. Threads and locks do not survive a fork, so their owners check first.
class OwningProcess {
 public:
  bool is_current() const { return forks_ == count_forks(); }

 private:
  static uint64_t count_forks();

  uint64_t forks_ = count_forks();
};

}  // namespace headrace
