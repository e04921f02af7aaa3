#include <nanobind/stl/optional.h>

#include "bindings.h"
#include "headrace/io/page_cache.h"
#include "headrace/job/emulated_accelerator.h"
#include "headrace/job/process_barrier.h"

namespace headrace::bindings {

void bind_benchmark(nb::module_& module) {
  const nb::call_guard<ReleasedGil> released;

  nb::enum_<Pacing>(module, "Pacing").value("DEADLINE", Pacing::Deadline).value("BLOCKING", Pacing::Blocking);

  nb::class_<EmulatedAccelerator>(module, "EmulatedAccelerator")
      .def(nb::init<double, Pacing>())
      .def(
          "step", [](EmulatedAccelerator& self, int64_t rows) { self.step(rows, check_signals); }, released)
      .def(
          "finish", [](const EmulatedAccelerator& self) { self.finish(check_signals); }, released)
      .def_prop_ro("end_nanoseconds", &EmulatedAccelerator::end);

  nb::class_<ProcessBarrier>(module, "ProcessBarrier")
      .def_static("create", &ProcessBarrier::create)
      .def(nb::init<int>())
      .def("wait", &ProcessBarrier::wait, released)
      .def_prop_ro("rounds", &ProcessBarrier::rounds);

  module.def("cached_share", [](const nb::bytes& path) {
    const std::string name = from_bytes(path);
    return without_gil([&] { return io::cached_share(name); });
  });
}

}  // namespace headrace::bindings
