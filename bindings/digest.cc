#include <memory>

#include "batch.h"
#include "capsules.h"
#include "headrace/base/error.h"
#include "headrace/job/table_digest.h"

namespace headrace::bindings {
namespace {

void update(TableDigest& digest, nb::handle data) {
  if (nb::isinstance<PythonBatch>(data)) {
    const Batch& batch = nb::cast<const PythonBatch&>(data).batch();
    without_gil([&] { digest.add(batch); });
  } else if (nb::hasattr(data, "__arrow_c_array__")) {
    const ImportedArray imported = import_array_from(data);
    without_gil([&] { digest.add(imported.field, imported.array); });
  } else if (nb::hasattr(data, "__arrow_c_stream__")) {
    ImportedStream stream = import_stream_from(data);
    while (const std::optional<Array> array = without_gil([&] { return stream.next(); })) {
      without_gil([&] { digest.add(stream.field(), *array); });
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    }
  } else {
    throw Error(ErrorKind::Usage, concat("data must be Arrow data or a batch, not ", nb::inst_name(data).c_str()),
                "update_bytes takes bytes and NumPy arrays");
  }
}

void update_bytes(TableDigest& digest, nb::handle buffer) {
  Py_buffer view;
  if (PyObject_GetBuffer(buffer.ptr(), &view, PyBUF_SIMPLE) != 0) {
    const nb::python_error error;
    fail(ErrorKind::Usage, "buffer must be contiguous bytes: ", nb::str(error.value()).c_str());
  }
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> held(&view, PyBuffer_Release);
  without_gil([&] { digest.add({static_cast<const uint8_t*>(view.buf), static_cast<size_t>(view.len)}); });
}

/// The part of a benchmark's step that reads every byte of a batch.
class BatchReader {
 public:
  explicit BatchReader(int threads)
      : team_(threads > 1 ? std::make_unique<ThreadTeam>("headrace-step", threads) : nullptr) {}

  /// Returns the batch's rows.
  int64_t read(const PythonBatch& given) {
    const Batch& batch = given.batch();
    without_gil([&] { digest_.add(batch, team_.get()); });
    return batch.rows;
  }

  const TableDigest& digest() const { return digest_; }
  void close() { team_.reset(); }

 private:
  TableDigest digest_;
  std::unique_ptr<ThreadTeam> team_;
};

constexpr const char* kDigestDoc = R"(An order-sensitive checksum of a table's values, which reads every byte of them.

Batch boundaries, encodings, column names and nullability do not change it, so it shows whether two readers gave the
same data. It is not cryptographic.)";

}  // namespace

void bind_digest(nb::module_& module) {
  nb::class_<TableDigest>(module, "Digest", kDigestDoc)
      .def(nb::init<>())
      .def("update", &update, nb::arg("data"), "Adds the rows of a batch, or of anything that exports Arrow data.")
      .def("update_bytes", &update_bytes, nb::arg("buffer"), "Adds raw bytes, which count as no row.")
      .def_prop_ro("value", &TableDigest::value, "The checksum so far, an unsigned 64-bit integer.")
      .def_prop_ro("rows", &TableDigest::rows, "The rows so far.")
      .def_prop_ro("bytes", &TableDigest::bytes, "The bytes of values so far, offsets and validity aside.");

  nb::class_<BatchReader>(module, "BatchReader")
      .def(nb::init<int>())
      .def("read", &BatchReader::read)
      .def("close", &BatchReader::close)
      .def_prop_ro("digest", &BatchReader::digest);
}

}  // namespace headrace::bindings
