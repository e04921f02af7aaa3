#include "headrace/dataset/dataset.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "capsules.h"
#include "delegate.h"
#include "headrace/dataset/scanner.h"
#include "headrace/loader/profile.h"
#include "stores.h"

namespace headrace::bindings {
namespace {

using Names = std::vector<nb::bytes>;

Dataset open_dataset(const Names& sources, nb::handle stores, const std::optional<nb::bytes>& split,
                     const std::optional<nb::bytes>& format, const std::optional<Names>& columns,
                     const std::optional<CacheSettings>& cache, const IndexChoice& index,
                     const FormatOptions& format_options, int64_t skip_bad, const nb::bytes& snapshot) {
  const std::vector<std::string> paths = from_bytes(sources);
  const OpenOptions options{.split = from_bytes(split),
                            .format = from_bytes(format),
                            .columns = columns ? std::optional(from_bytes(*columns)) : std::nullopt,
                            .cache = cache,
                            .index = index,
                            .format_options = format_options,
                            .skip_bad = skip_bad};
  const std::shared_ptr<const Storage> storage = storage_of(stores);
  const std::string known = from_bytes(snapshot);
  const ReleasedGil released;
  if (!known.empty()) return Dataset::restore(as_bytes(known), options, storage, python_formats());
  return Dataset::open(paths, options, storage, python_formats(), check_signals);
}

nb::list column_names(const Dataset& dataset) {
  return to_list(dataset.schema()->fields, [](const Field& field) { return to_name(field.name); });
}

nb::list file_paths(const Dataset& dataset) {
  nb::list paths;
  for (size_t i = 0; i < dataset.count_files(); ++i) paths.append(to_path(dataset.file(i).path));
  return paths;
}

/// Each file's size, time of modification and version.
nb::list file_stamps(const Dataset& dataset) {
  nb::list stamps;
  for (size_t i = 0; i < dataset.count_files(); ++i) {
    const FileStatus& file = dataset.file(i);
    stamps.append(nb::make_tuple(file.size, file.modified_nanoseconds, to_message(file.version)));
  }
  return stamps;
}

void make_format_options(FormatOptions* self, nb::handle schema, std::map<std::string, std::string> settings) {
  FormatOptions options{.settings = std::move(settings)};
  if (!schema.is_none()) options.schema = to_schema(without_encodings(import_field_from(schema)));
  new (self) FormatOptions(std::move(options));
}

}  // namespace

void bind_dataset(nb::module_& module) {
  nb::class_<IndexChoice>(module, "IndexChoice")
      .def(
          "__init__",
          [](IndexChoice* self, bool is_enabled, const std::optional<nb::bytes>& file,
             const std::optional<nb::bytes>& own_folder) {
            new (self) IndexChoice{is_enabled, from_bytes(file), from_bytes(own_folder)};
          },
          nb::arg("is_enabled"), nb::arg("file").none(), nb::arg("own_folder").none());
  nb::class_<FormatOptions>(module, "FormatOptions")
      .def("__init__", &make_format_options, nb::arg("schema").none(), nb::arg("settings"));
  nb::class_<Dataset>(module, "Dataset")
      .def_prop_ro("is_counted", &Dataset::is_counted)
      .def_prop_ro("is_whole", &Dataset::is_whole)
      .def_prop_ro("has_blocks", &Dataset::has_blocks)
      .def_prop_ro("has_chosen_columns", &Dataset::has_chosen_columns)
      .def_prop_ro("has_sampled_schema", &Dataset::has_sampled_schema)
      .def_prop_ro("skip_bad", &Dataset::skip_bad)
      .def_prop_ro("counts", [](const Dataset& self) { return to_bytes(self.counts()); })
      .def("snapshot", [](const Dataset& self) { return to_bytes(self.snapshot()); })
      .def("with_counts",
           [](const Dataset& self, const nb::bytes& counts) { return self.with_counts(as_bytes(from_bytes(counts))); })
      .def("counted", [](const Dataset& self) { return without_gil([&] { return self.counted(check_signals); }); })
      .def("estimate_rows", [](const Dataset& self) { return without_gil([&] { return estimate_rows(self); }); })
      .def("measure_row_bytes",
           [](const Dataset& self) {
             return without_gil([&] { return Profile::measure(self, self.cache()).row_bytes; });
           })
      .def("place_of",
           [](const Dataset& self, int64_t row) {
             const ShardExtent shard = self.slice(row, row + 1).shards().front();
             return to_message(concat(self.file(shard.file).path, ": row ", shard.first_row));
           })
      .def_prop_ro("rows", &Dataset::rows)
      .def_prop_ro("columns", &column_names)
      .def_prop_ro("files", &file_paths)
      .def_prop_ro("stamps", &file_stamps)
      .def_prop_ro("fingerprint", &Dataset::fingerprint)
      .def("select", [](const Dataset& self, const Names& columns) { return self.select(from_bytes(columns)); })
      .def("slice", &Dataset::slice)
      .def("__arrow_c_schema__", [](const Dataset& self) { return schema_capsule(*self.schema()); });
  module.def("open_dataset", &open_dataset, nb::arg("sources"), nb::arg("stores").none(), nb::arg("split").none(),
             nb::arg("format").none(), nb::arg("columns").none(), nb::arg("cache").none(), nb::arg("index"),
             nb::arg("format_options"), nb::arg("skip_bad"), nb::arg("snapshot") = nb::bytes(""));
}

}  // namespace headrace::bindings
