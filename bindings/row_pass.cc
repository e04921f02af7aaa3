#include "headrace/job/row_pass.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "batch.h"
#include "capsules.h"
#include "headrace/dataset/catalog.h"
#include "headrace/job/record_joiner.h"
#include "scan.h"
#include "values.h"

namespace headrace::bindings {
namespace {

using PythonPass = EndedWithoutGil<RowPass>;

void make_pass(PythonPass* self, const Dataset& dataset, const PythonStretches& stretches) {
  new (self) PythonPass(std::make_shared<RowPass>(dataset, to_stretches(stretches)));
}

/// The stretch, the rows and the digest, in one release of the GIL.
std::optional<std::tuple<size_t, int64_t, uint64_t>> next_portion(PythonPass& pass, bool decodes,
                                                                  std::optional<uint64_t> digest) {
  const std::optional<size_t> stretch = pass->next();
  if (!stretch) return std::nullopt;
  const int64_t rows = decodes ? pass->decode().rows : std::ssize(pass->records());
  return std::tuple(*stretch, rows, digest ? pass->digest_records(*digest) : 0);
}

EncodedBlock join_records(RecordJoiner& self, PythonPass& from, const Values<const bool>& choices,
                          nb::handle additions) {
  const std::optional<ImportedArray> added =
      additions.is_none() ? std::nullopt : std::optional(import_array_from(additions));
  const ReleasedGil released;
  const std::span<const Bytes> records = from->records();
  const std::span is_chosen = span_of(choices);
  if (is_chosen.size() != records.size()) fail(ErrorKind::Internal, "not one choice for each record");
  if (added) {
    self.add_with_fields(records, is_chosen, added->field, added->array);
  } else {
    self.add_chosen(records, is_chosen);
  }
  return self.take();
}

std::vector<std::string_view> format_names(const Dataset& dataset) {
  std::vector<std::string_view> names(dataset.count_files());
  for (size_t file = 0; file < names.size(); ++file) names[file] = dataset.format(file).name();
  return names;
}

bool has_partitions(const Dataset& dataset) {
  return std::ranges::any_of(dataset.catalog()->files,
                             [](const CatalogFile& file) { return !file.partitions.empty(); });
}

nb::tuple record_file_start(const Dataset& dataset, size_t file) {
  const RecordFileStart start = without_gil([&] { return read_record_file_start(dataset, file); });
  return nb::make_tuple(wrapping_name(start.wrapping), to_bytes(start.header));
}

}  // namespace

void bind_row_pass(nb::module_& module) {
  nb::class_<PythonPass>(module, "RowPass")
      .def("__init__", &make_pass)
      .def("next", &next_portion, nb::arg(), nb::arg().none(), nb::call_guard<ReleasedGil>())
      .def("decode", [](PythonPass& self) { return PythonBatch(without_gil([&] { return self->decode(); })); })
      .def(
          "refuse_keys",
          [](PythonPass& self, const std::vector<std::string>& keys, const std::string& reason,
             const std::string& hint) { self->refuse_keys(keys, reason, hint); },
          nb::call_guard<ReleasedGil>())
      .def_prop_ro("skipped_rows", [](const PythonPass& self) { return self->skipped().count(); })
      .def_prop_ro("reads", [](const PythonPass& self) { return self->counters().requests.value(); })
      .def_prop_ro("read_bytes", [](const PythonPass& self) { return self->counters().bytes.value(); });

  nb::class_<RecordJoiner>(module, "RecordJoiner")
      .def(nb::init<bool>())
      .def("join", &join_records, nb::arg(), nb::arg(), nb::arg().none())
      .def("alone", [](RecordJoiner& self, const nb::bytes& record) {
        self.add(as_bytes(from_bytes(record)));
        return self.take();
      });

  module.def("format_names", &format_names);
  module.def("has_partitions", &has_partitions);
  module.def("record_file_start", &record_file_start);
}

}  // namespace headrace::bindings
