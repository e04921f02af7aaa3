#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <utility>

// Use these instead of nanobind's guards. Python ends a daemon thread that asks for the GIL during finalisation by
// unwinding its stack, which aborts the process at the first destructor. These put such a thread to sleep instead.
namespace headrace::bindings {

class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ~ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

 private:
  PyThreadState* state_;
};

/// For any thread, whether or not it holds the GIL already.
class HeldGil {
 public:
  HeldGil();
  ~HeldGil() { PyGILState_Release(state_); }
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;

 private:
  PyGILState_STATE state_ = PyGILState_UNLOCKED;
};

template <class Action>
decltype(auto) without_gil(const Action& action) {
  const ReleasedGil released;
  return action();
}

/// A share in something that waits, as it ends, for threads that may need the GIL. So it is dropped without that.
template <class T>
class EndedWithoutGil {
 public:
  explicit EndedWithoutGil(std::shared_ptr<T> shared) : shared_(std::move(shared)) {}
  ~EndedWithoutGil() {
    without_gil([this] { shared_.reset(); });
  }
  EndedWithoutGil(const EndedWithoutGil&) = default;
  EndedWithoutGil& operator=(const EndedWithoutGil&) = delete;

  T* operator->() const { return shared_.get(); }

 private:
  std::shared_ptr<T> shared_;
};

/// The Poll to give the engine while the GIL is released. It throws what a signal handler raises.
void check_signals();

/// Holds the interpreter's exit back while an engine thread runs Python code, which cannot be ended halfway.
/// Once it is made, check `is_left_behind`.
class ExitDelay {
 public:
  ExitDelay();
  ~ExitDelay();
  ExitDelay(const ExitDelay&) = delete;
  ExitDelay& operator=(const ExitDelay&) = delete;
};

/// Calls what may block on a network, within an ExitDelay and with the GIL. The exit waits for it only briefly, and
/// if it gives up, this never returns.
PyObject* call_abandonably(PyObject* callable, PyObject* arguments);

/// Leaves all other threads behind, and waits for every ExitDelay. Call it with the GIL.
/// Returns whether it has abandoned a call.
bool begin_exit();

/// Whether another thread has begun the interpreter's exit. If so, this one must start no Python code.
bool is_left_behind();

}  // namespace headrace::bindings
