#include "gil.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace headrace::bindings {
namespace {

constexpr std::chrono::seconds kLongestWaitForCalls{1};

// Atomics rather than a lock, which a fork could copy while it is held.
struct ExitState {
  std::atomic<int> delays = 0;
  std::atomic<int> abandonable_calls = 0;
  std::atomic<bool> has_abandoned = false;
  std::atomic<std::thread::id> exiting_thread;
};

ExitState& exit_state() {
  static ExitState state;
  // The threads that held delays do not exist in a forked child.
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { state.delays = state.abandonable_calls = 0; });
  return state;
}

class SleepIfUnwound {
 public:
  SleepIfUnwound() = default;
  ~SleepIfUnwound() {
    while (!has_returned_) pause();
  }
  SleepIfUnwound(const SleepIfUnwound&) = delete;
  SleepIfUnwound& operator=(const SleepIfUnwound&) = delete;

  void mark_returned() { has_returned_ = true; }

 private:
  bool has_returned_ = false;
};

// Inlined into a noexcept caller, the guard's destructor might be left out.
template <class TakeGil>
[[gnu::noinline]] void take_or_sleep(const TakeGil& take_gil) {
  SleepIfUnwound guard;
  take_gil();
  guard.mark_returned();
}

}  // namespace

ReleasedGil::~ReleasedGil() {
  take_or_sleep([this] { PyEval_RestoreThread(state_); });
}

HeldGil::HeldGil() {
  take_or_sleep([this] { state_ = PyGILState_Ensure(); });
}

void check_signals() {
  const ExitDelay delay;
  if (is_left_behind()) return;
  const HeldGil held;
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

// The count rises before the caller's check, so either the caller sees the exit or the exit sees the caller.
ExitDelay::ExitDelay() { ++exit_state().delays; }

ExitDelay::~ExitDelay() { --exit_state().delays; }

// The GIL orders these changes with the exit's looks at them.
PyObject* call_abandonably(PyObject* callable, PyObject* arguments) {
  ExitState& state = exit_state();
  ++state.abandonable_calls;
  --state.delays;
  PyObject* result = nullptr;
  take_or_sleep([&] { result = PyObject_CallObject(callable, arguments); });
  if (state.has_abandoned) {
    PyEval_SaveThread();
    while (true) pause();
  }
  ++state.delays;
  --state.abandonable_calls;
  return result;
}

bool begin_exit() {
  ExitState& state = exit_state();
  state.exiting_thread = std::this_thread::get_id();
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitForCalls;
  while (state.delays > 0 || (state.abandonable_calls > 0 && std::chrono::steady_clock::now() < deadline)) {
    without_gil([] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); });
  }
  state.has_abandoned = state.abandonable_calls > 0;
  return state.has_abandoned;
}

bool is_left_behind() {
  const std::thread::id exiting = exit_state().exiting_thread;
  return exiting != std::thread::id() && exiting != std::this_thread::get_id();
}

}  // namespace headrace::bindings
