#include "scan.h"

#include <nanobind/stl/optional.h>

#include "batch.h"
#include "capsules.h"
#include "headrace/dataset/parallel_scan.h"

namespace headrace::bindings {
namespace {

using PythonScan = EndedWithoutGil<ParallelScan>;

void make_scan(PythonScan* self, const Dataset& dataset, const PythonStretches& stretches, std::optional<int> threads,
               std::optional<uint64_t> shuffle_key, int64_t first_portion) {
  const ScanOptions options{.shuffle_key = shuffle_key, .first_portion = first_portion, .ahead_bytes = 16 * kMiB};
  new (self) PythonScan(
      std::make_shared<ParallelScan>(dataset, to_stretches(stretches), options, threads.value_or(available_cores())));
}

nb::list extents_of(const Dataset& dataset) {
  return to_list(scan_extents(dataset), [](const ScanExtent& extent) {
    return nb::make_tuple(extent.file, extent.bytes, extent.can_be_split);
  });
}

/// pyarrow gives a schema's metadata only as a dictionary, in which a key cannot repeat.
nb::list metadata_items(nb::handle schema) {
  return to_list(import_field_from(schema).metadata,
                 [](const auto& item) { return nb::make_tuple(to_bytes(item.first), to_bytes(item.second)); });
}

}  // namespace

std::vector<Stretch> to_stretches(const PythonStretches& listed) {
  std::vector<Stretch> stretches;
  stretches.reserve(listed.size());
  for (const auto& [file, begin, end] : listed) stretches.push_back({file, begin, end});
  return stretches;
}

void bind_scan(nb::module_& module) {
  nb::class_<PythonScan>(module, "Scan")
      .def("__init__", &make_scan, nb::arg("dataset"), nb::arg("stretches"), nb::arg("threads") = nb::none(),
           nb::arg("shuffle_key") = nb::none(), nb::arg("first_portion") = 0)
      .def("next",
           [](const PythonScan& self) { return to_python(without_gil([&] { return self->next(check_signals); })); })
      .def_prop_ro("skipped_rows", [](const PythonScan& self) { return self->skipped().count(); })
      .def_prop_ro("skipped_messages",
                   [](const PythonScan& self) { return to_list(self->skipped().messages(), to_message); });
  module.def("scan_extents", &extents_of, nb::arg("dataset"));
  module.def("metadata_items", &metadata_items, nb::arg("schema"));
  module.attr("WHOLE_FILE") = Stretch::kWhole;
}

}  // namespace headrace::bindings
