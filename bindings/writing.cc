// The parts that python/headrace/writing/ puts together.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "batch.h"
#include "capsules.h"
#include "headrace/base/error.h"
#include "headrace/column/block_builder.h"
#include "headrace/dataset/survey.h"
#include "headrace/format/ipc/encoder.h"
#include "headrace/format/ipc/file_writer.h"
#include "headrace/format/jsonl/encoder.h"
#include "headrace/format/parquet/encoder.h"
#include "headrace/format/parquet/file_writer.h"
#include "headrace/format/record_file.h"
#include "headrace/io/local_storage.h"
#include "headrace/io/output_file.h"
#include "row_builder.h"

namespace headrace::bindings {
namespace {

/// The memory of a Python object, which the result keeps alive.
Buffer borrow_buffer(nb::handle object) {
  const std::shared_ptr<Py_buffer> view(new Py_buffer{}, [](Py_buffer* pointer) {
    const std::unique_ptr<Py_buffer> owned(pointer);
    const HeldGil held;
    PyBuffer_Release(pointer);
  });
  if (PyObject_GetBuffer(object.ptr(), view.get(), PyBUF_SIMPLE) != 0) throw nb::python_error();
  return {{view, static_cast<uint8_t*>(view->buf)}, view->len};
}

Codec codec_named(std::string_view name, std::initializer_list<Codec> codecs) {
  const Codec* found = std::ranges::find(codecs, name, codec_name);
  if (found == codecs.end()) fail(ErrorKind::Usage, "this format cannot be compressed with ", name);
  return *found;
}

void bind_output_file(nb::module_& module) {
  nb::class_<OutputFile>(module, "OutputFile")
      .def_prop_ro("size", [](const OutputFile& self) { return self.size(); })
      .def("write",
           [](OutputFile& self, nb::handle data) {
             const Buffer buffer = borrow_buffer(data);
             without_gil([&] { self.write(buffer.bytes()); });
           })
      .def("commit", &OutputFile::commit, nb::call_guard<ReleasedGil>())
      .def("place", &OutputFile::place, nb::call_guard<ReleasedGil>())
      .def("discard", &OutputFile::discard, nb::call_guard<ReleasedGil>());
  module.def("fingerprint_file", [](const nb::bytes& path, int64_t rows) {
    return without_gil([name = from_bytes(path), rows] {
      const std::shared_ptr<const Storage> storage = local_storage();
      const std::optional<FileStatus> status = storage->stat(name);
      if (!status) fail(ErrorKind::Io, name, ": it was deleted as soon as it was written");
      ScopedSession session(*storage);
      return at_place([&] { return fingerprint_of(*session.open(*status), rows); }, name);
    });
  });
  module.def("create_local_file", [](const nb::bytes& path, bool bypass_cache) {
    const Caching caching = bypass_cache ? Caching::Bypass : Caching::Keep;
    return without_gil([name = from_bytes(path), caching] { return create_local_file(name, caching); });
  });
  module.def("create_temporary_file", [](const nb::bytes& path) {
    return without_gil([name = from_bytes(path)] { return create_local_file(name, Caching::Only); });
  });
  module.def("sync_local", [](const nb::bytes& path) { without_gil([name = from_bytes(path)] { sync_local(name); }); });
}

void bind_block_builder(nb::module_& module) {
  nb::class_<BlockBuilder>(module, "BlockBuilder")
      .def("__init__",
           [](BlockBuilder* self, nb::handle schema, int64_t rows, int64_t bytes, int64_t shard_rows) {
             new (self)
                 BlockBuilder(import_schema_from(schema), {.rows = rows, .bytes = bytes, .shard_rows = shard_rows});
           })
      .def("__arrow_c_schema__", [](const BlockBuilder& self) { return schema_capsule(self.schema()); })
      .def("add",
           [](BlockBuilder& self, nb::handle batch, bool may_borrow) {
             ImportedArray rows = import_array_from(batch);
             without_gil([&] { self.add(rows.field, std::move(rows.array), may_borrow); });
           })
      .def("next", [](BlockBuilder& self) { return to_python(without_gil([&] { return self.next(); })); })
      .def("flush", [](BlockBuilder& self) { return to_python(self.flush()); });
  module.def("bytes_in_memory", [](const PythonBatch& rows) {
    const Batch& batch = rows.batch();
    int64_t total = 0;
    for (const Array& column : *batch.arrays) total += column.byte_size(batch.first_row, batch.rows);
    return total;
  });
  module.def("least_row_bytes",
             [](nb::handle schema) { return least_row_bytes(without_encodings(import_field_from(schema))); });
}

void bind_shard_writer(nb::module_& module) {
  nb::class_<EncodedBlock>(module, "EncodedBlock").def_ro("rows", &EncodedBlock::rows);
  nb::class_<ShardWriter>(module, "ShardWriter")
      .def("size_with", &ShardWriter::size_with, nb::call_guard<ReleasedGil>())
      .def("append", &ShardWriter::append, nb::call_guard<ReleasedGil>())
      .def("finish", &ShardWriter::finish, nb::call_guard<ReleasedGil>());
}

void bind_record_files(nb::module_& module) {
  nb::class_<RecordFiles>(module, "RecordFiles")
      .def("__init__",
           [](RecordFiles* self, const std::string& name, int level) {
             new (self) RecordFiles(codec_named(name, {Codec::None, Codec::Gzip, Codec::Zstd}), level);
           })
      .def_prop_ro("empty_bytes", &RecordFiles::empty_bytes)
      .def("compress", &RecordFiles::compress, nb::call_guard<ReleasedGil>())
      .def(
          "start", [](const RecordFiles& self, OutputFile& output) { return self.start(output); },
          nb::keep_alive<0, 2>());
}

void bind_jsonl(nb::module_& module) {
  nb::class_<jsonl::Encoder>(module, "JsonlEncoder")
      .def("__init__",
           [](jsonl::Encoder* self, nb::handle schema) { new (self) jsonl::Encoder(import_schema_from(schema)); })
      .def(
          "encode", [](jsonl::Encoder& self, const PythonBatch& block) { return self.encode(block.batch()); },
          nb::call_guard<ReleasedGil>());
}

void bind_parquet(nb::module_& module) {
  using parquet::Dictionaries;
  using parquet::FooterFrame;
  nb::class_<FooterFrame>(module, "ParquetFooter")
      .def("__init__",
           [](FooterFrame* self, nb::handle empty_file, const std::string& writer) {
             new (self) FooterFrame(borrow_buffer(empty_file).bytes(), writer);
           })
      .def(
          "start_file", [](const FooterFrame& self, OutputFile& output) { return parquet::start_file(self, output); },
          nb::keep_alive<0, 2>());
  nb::enum_<Dictionaries>(module, "Dictionaries")
      .value("NEVER", Dictionaries::Never)
      .value("FOR_SMALL_INTEGERS", Dictionaries::ForSmallIntegers)
      .value("WHERE_THEY_PAY", Dictionaries::WhereTheyPay)
      .value("ALWAYS", Dictionaries::Always);
  nb::class_<parquet::Encoder>(module, "ParquetEncoder")
      .def("__init__",
           [](parquet::Encoder* self, nb::handle schema, const FooterFrame& frame, const std::string& codec,
              Dictionaries dictionaries, int64_t page_bytes) {
             const auto codecs = {Codec::None, Codec::Snappy, Codec::Gzip, Codec::Zstd, Codec::Lz4Block};
             new (self) parquet::Encoder(import_schema_from(schema), frame,
                                         {codec_named(codec, codecs), dictionaries, page_bytes});
           })
      .def(
          "encode", [](parquet::Encoder& self, const PythonBatch& block) { return self.encode(block.batch()); },
          nb::call_guard<ReleasedGil>());
  module.def("can_align", [](nb::handle schema) { return parquet::can_align(import_schema_from(schema)); });
  module.def("lift_row_group", [](nb::handle file) { return parquet::lift_row_group(borrow_buffer(file)); });
}

void bind_ipc(nb::module_& module) {
  using ipc::FileFrame;
  nb::class_<FileFrame>(module, "IpcFrame")
      .def("__init__",
           [](FileFrame* self, nb::handle empty_file) { new (self) FileFrame(borrow_buffer(empty_file).bytes()); })
      .def_prop_ro("empty_bytes", &FileFrame::empty_bytes)
      .def(
          "start_file", [](const FileFrame& self, OutputFile& output) { return ipc::start_file(self, output); },
          nb::keep_alive<0, 2>());
  nb::class_<ipc::Encoder>(module, "IpcEncoder")
      .def("__init__",
           [](ipc::Encoder* self, nb::handle schema, const std::string& codec) {
             const auto codecs = {Codec::None, Codec::Lz4Frame, Codec::Zstd};
             new (self) ipc::Encoder(import_schema_from(schema), codec_named(codec, codecs));
           })
      .def(
          "encode", [](ipc::Encoder& self, const PythonBatch& block) { return self.encode(block.batch()); },
          nb::call_guard<ReleasedGil>());
}

}  // namespace

void bind_writing(nb::module_& module) {
  bind_row_builder(module);
  bind_output_file(module);
  bind_block_builder(module);
  bind_shard_writer(module);
  bind_record_files(module);
  bind_jsonl(module);
  bind_parquet(module);
  bind_ipc(module);
}

}  // namespace headrace::bindings
