// The native parts of python/headrace/writing/arrayrecord.py, megatron.py and webdataset.py, and of TFRecord.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include "batch.h"
#include "capsules.h"
#include "headrace/format/arrayrecord/writer.h"
#include "headrace/format/example/encoder.h"
#include "headrace/format/tfrecord/encoder.h"
#include "headrace/format/tokens/megatron_writer.h"
#include "headrace/format/webdataset/encoder.h"
#include "headrace/format/webdataset/tar.h"
#include "headrace/io/output_file.h"

namespace headrace::bindings {
namespace {

struct ExampleEncoder {
  explicit ExampleEncoder(nb::handle schema) {
    example::check_writable({.fields = import_field_from(schema).children});
  }

  BufferPool pool;
};

}  // namespace

void bind_record_writers(nb::module_& module) {
  nb::class_<ExampleEncoder>(module, "ExampleEncoder")
      .def(nb::init<nb::handle>())
      .def(
          "to_tfrecord",
          [](ExampleEncoder& self, const PythonBatch& block) { return tfrecord::encode(block.batch(), self.pool); },
          nb::call_guard<ReleasedGil>())
      .def(
          "to_arrayrecord",
          [](ExampleEncoder& self, const PythonBatch& block, std::optional<int> zstd_level) {
            return arrayrecord::encode(block.batch(), zstd_level, self.pool);
          },
          nb::arg("block"), nb::arg("zstd_level").none(), nb::call_guard<ReleasedGil>());
  module.attr("EMPTY_ARRAYRECORD_BYTES") = arrayrecord::kEmptyFileBytes;
  module.def(
      "start_arrayrecord",
      [](OutputFile& output, std::optional<int> zstd_level) { return arrayrecord::start_file(zstd_level, output); },
      nb::arg("output"), nb::arg("zstd_level").none(), nb::keep_alive<0, 1>());

  module.attr("EMPTY_TAR_BYTES") = tar::kEndBytes;
  nb::class_<webdataset::Encoder>(module, "WebDatasetEncoder")
      .def("__init__",
           [](webdataset::Encoder* self, nb::handle schema) {
             new (self) webdataset::Encoder({.fields = import_field_from(schema).children});
           })
      .def(
          "encode", [](webdataset::Encoder& self, const PythonBatch& block) { return self.encode(block.batch()); },
          nb::call_guard<ReleasedGil>())
      .def(
          "start", [](webdataset::Encoder& self, OutputFile& output) { return self.start(output); },
          nb::keep_alive<0, 1>(), nb::keep_alive<0, 2>());

  using tokens::MegatronEncoder;
  nb::class_<MegatronEncoder>(module, "MegatronEncoder")
      .def(
          "__init__",
          [](MegatronEncoder* self, nb::handle schema, const std::optional<std::string>& dtype) {
            new (self) MegatronEncoder({.fields = import_field_from(schema).children}, dtype);
          },
          nb::arg("schema"), nb::arg("dtype").none())
      .def(
          "encode", [](MegatronEncoder& self, const PythonBatch& block) { return self.encode(block.batch()); },
          nb::call_guard<ReleasedGil>())
      .def(
          "start",
          [](const MegatronEncoder& self, OutputFile& data, OutputFile& index) { return self.start(data, index); },
          nb::keep_alive<0, 2>(), nb::keep_alive<0, 3>());
}

}  // namespace headrace::bindings
