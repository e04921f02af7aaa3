#include "errors.h"

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include "headrace/base/error.h"

namespace headrace::bindings {
namespace {

struct ErrorClass {
  ErrorKind kind;
  const char* name;
};

// The base class is last, because it matches all the others.
constexpr auto kErrorClasses = std::to_array<ErrorClass>({
    {.kind = ErrorKind::Usage, .name = "UsageError"},
    {.kind = ErrorKind::Io, .name = "StorageError"},
    {.kind = ErrorKind::Corrupt, .name = "CorruptError"},
    {.kind = ErrorKind::Unsupported, .name = "UnsupportedError"},
    {.kind = ErrorKind::Internal, .name = "Error"},
});

nb::object python_class(const ErrorClass& error_class) {
  return nb::module_::import_("headrace.errors").attr(error_class.name);
}

void raise_in_python(const Error& error) {
  if (is_left_behind()) {
    // The exit has closed this daemon thread's loader. SystemExit ends the thread without a traceback.
    PyErr_SetNone(PyExc_SystemExit);
    return;
  }
  const nb::object type = python_class(*std::ranges::find(kErrorClasses, error.kind(), &ErrorClass::kind));
  const nb::object hint = error.hint().empty() ? nb::none() : nb::object(to_message(error.hint()));
  PyErr_SetObject(type.ptr(), type(to_message(error.message()), hint).ptr());
}

}  // namespace

void throw_for_engine(nb::python_error&& error) {
  for (const ErrorClass& error_class : kErrorClasses) {
    if (!error.matches(python_class(error_class))) continue;
    const nb::object hint = error.value().attr("hint");
    throw Error(error_class.kind, nb::str(error.value()).c_str(), hint.is_none() ? "" : nb::str(hint).c_str());
  }
  throw std::move(error);
}

void drop_anywhere(nb::object& object) {
  const ExitDelay delay;
  const nb::handle dropped = object.release();
  if (is_left_behind()) return;
  const HeldGil held;
  dropped.dec_ref();
}

void bind_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      try {
        raise_in_python(error);
      } catch (nb::python_error& interruption) {
        interruption.restore();
      }
    }
  });
}

}  // namespace headrace::bindings
