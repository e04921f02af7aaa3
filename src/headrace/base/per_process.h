#pragma once

#include <atomic>
#include <memory>

#include "headrace/base/process.h"

namespace headrace {

/// A value that each process makes for itself. A parent's is abandoned, since a lost thread may hold its mutexes.
template <class T>
class PerProcess {
 public:
  PerProcess() = default;
  ~PerProcess() {
    if (const Owned* owned = owned_; owned != nullptr && owned->process.is_current()) delete owned;
  }
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;

  template <class Make>
  T& get(const Make& make) {
    Owned* known = owned_;
    if (known != nullptr && known->process.is_current()) return known->value;
    std::unique_ptr<Owned> made(new Owned{.value = make()});
    return owned_.compare_exchange_strong(known, made.get()) ? made.release()->value : known->value;
  }

 private:
  struct Owned {
    OwningProcess process;
    T value;
  };
  std::atomic<Owned*> owned_ = nullptr;
};

}  // namespace headrace
