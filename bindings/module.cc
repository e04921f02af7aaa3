#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "headrace/base/vector_target.h"
#include "stores.h"

namespace headrace::bindings {
namespace {

void bind_module(nb::module_& module) {
  // Python never frees what a daemon thread holds, which is no leak to report.
  nb::set_leak_warnings(false);

  bind_errors();
  bind_batch(module);
  bind_benchmark(module);
  bind_cache(module);
  bind_dataset(module);
  bind_random_access(module);
  bind_dedup(module);
  bind_scan(module);
  bind_delegate(module);
  bind_digest(module);
  bind_pack(module);
  bind_order(module);
  bind_loader(module);
  bind_jobs(module);
  bind_scratch(module);
  bind_tokenizer(module);
  bind_mds(module);
  bind_writing(module);
  bind_record_writers(module);
  bind_row_generator(module);
  bind_row_pass(module);
  module.def("vector_targets", &vector_targets);
  module.def("force_vector_target", &force_vector_target, nb::arg("name").none());

  nb::module_::import_("atexit").attr("register")(nb::cpp_function([] {
    const bool has_abandoned_requests = begin_exit();
    close_live_loaders();
    close_stores(has_abandoned_requests);
  }));
}

}  // namespace
}  // namespace headrace::bindings

NB_MODULE(_core, module) { headrace::bindings::bind_module(module); }
