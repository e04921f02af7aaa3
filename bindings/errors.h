#pragma once

#include <utility>

#include "bindings.h"
#include "headrace/base/error.h"

namespace headrace::bindings {

/// Throws a `headrace.Error` as the engine's Error, so that it gains a place on its way out, and any other as it is.
[[noreturn]] void throw_for_engine(nb::python_error&& error);

/// Runs Python code for the engine, on any thread.
template <class Action>
auto in_python(const Action& action) {
  const ExitDelay delay;
  if (is_left_behind()) fail(ErrorKind::Usage, "the interpreter is exiting");
  const HeldGil held;
  try {
    return action();
  } catch (nb::python_error& error) {
    throw_for_engine(std::move(error));
  }
}

/// Lets go of an object on any thread. Once the interpreter is exiting, it is left to that.
void drop_anywhere(nb::object& object);

}  // namespace headrace::bindings
