#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "delegate.h"
#include "headrace/job/build_index.h"
#include "headrace/job/inspect.h"
#include "headrace/job/triage.h"
#include "headrace/job/verify.h"
#include "stores.h"

namespace headrace::bindings {
namespace {

/// Lets Ctrl-C through, and calls `callback` unless it is None. The caller keeps the callback alive.
Progress to_progress(nb::handle callback) {
  return [callback](int64_t done, int64_t total) {
    check_signals();
    if (callback.is_none()) return;
    const HeldGil held;
    callback(done, total);
  };
}

nb::dict spread_fields(const Spread& spread) {
  nb::dict fields;
  fields["count"] = spread.count;
  fields["total"] = spread.total;
  fields["smallest"] = spread.smallest;
  fields["largest"] = spread.largest;
  return fields;
}

nb::dict storage_fields(const ColumnStorage& column) {
  nb::dict fields;
  fields["stored_bytes"] = column.stored_bytes;
  fields["uncompressed_bytes"] = column.uncompressed_bytes;
  fields["codecs"] = to_list(column.codecs, to_message);
  fields["encodings"] = to_list(column.encodings, to_message);
  return fields;
}

nb::dict finding_fields(const Finding& finding) {
  nb::dict fields;
  fields["file"] = to_path(finding.file);
  fields["place"] = to_message(finding.place);
  fields["cause"] = to_message(finding.cause);
  return fields;
}

nb::dict inspect_dataset(const Dataset& dataset, nb::handle progress) {
  const DatasetLayout layout = without_gil([&] { return inspect(dataset, to_progress(progress)); });
  nb::dict fields;
  fields["formats"] = to_list(layout.formats, to_message);
  fields["block_nouns"] = to_list(layout.block_nouns, to_message);
  fields["writers"] = to_list(layout.writers, to_message);
  fields["file_bytes"] = spread_fields(layout.file_bytes);
  fields["rows"] = layout.rows;
  fields["uncounted_files"] = layout.uncounted_files;
  fields["block_rows"] = spread_fields(layout.block_rows);
  fields["block_bytes"] = spread_fields(layout.block_bytes);
  fields["columns"] = to_list(layout.columns, storage_fields);
  fields["delegated_columns"] = to_list(dataset.delegated_columns(), to_name);
  return fields;
}

nb::dict verify_dataset(const Dataset& dataset, nb::handle progress) {
  const Verification result = without_gil([&] { return verify(dataset, to_progress(progress)); });
  nb::dict fields;
  fields["rows"] = result.rows;
  fields["stored_bytes"] = result.stored_bytes;
  fields["findings"] = to_list(result.findings, finding_fields);
  return fields;
}

nb::tuple triage_files(const std::vector<nb::bytes>& sources, nb::handle stores, const std::optional<nb::bytes>& split,
                       const std::optional<nb::bytes>& format, const FormatOptions& format_options,
                       nb::handle progress) {
  const std::vector<std::string> paths = from_bytes(sources);
  const OpenOptions options{.split = from_bytes(split), .format = from_bytes(format), .format_options = format_options};
  const std::shared_ptr<const Storage> storage = storage_of(stores);
  const Triage result =
      without_gil([&] { return triage(paths, options, storage, python_formats(), to_progress(progress)); });
  return nb::make_tuple(to_list(result.good_files, to_path), to_list(result.findings, finding_fields));
}

nb::dict index_source(const nb::bytes& source, nb::handle stores, const std::optional<nb::bytes>& format,
                      const FormatOptions& format_options, nb::handle progress) {
  const std::string path = from_bytes(source);
  const OpenOptions options{.format = from_bytes(format), .format_options = format_options};
  const std::shared_ptr<const Storage> storage = storage_of(stores);
  const BuiltIndex built =
      without_gil([&] { return build_index(path, options, *storage, python_formats(), to_progress(progress)); });
  nb::dict fields;
  fields["root"] = to_path(built.root);
  fields["name_beside"] = to_path(built.name_beside);
  fields["name_apart"] = to_path(built.name_apart);
  fields["contents"] = to_bytes(built.contents);
  fields["files"] = built.files;
  fields["rows"] = built.rows;
  fields["stored_bytes"] = built.stored_bytes;
  return fields;
}

}  // namespace

void bind_jobs(nb::module_& module) {
  module.def("available_cores", &available_cores);
  module.def("available_memory", &available_memory);
  module.def("build_index", &index_source, nb::arg("source"), nb::arg("stores").none(), nb::arg("format").none(),
             nb::arg("format_options"), nb::arg("progress").none());
  module.def("inspect", &inspect_dataset, nb::arg("dataset"), nb::arg("progress").none());
  module.def("verify", &verify_dataset, nb::arg("dataset"), nb::arg("progress").none());
  module.def("triage", &triage_files, nb::arg("sources"), nb::arg("stores").none(), nb::arg("split").none(),
             nb::arg("format").none(), nb::arg("format_options"), nb::arg("progress").none());
}

}  // namespace headrace::bindings
