#include "headrace/column/digest.h"

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "batch.h"
#include "capsules.h"
#include "headrace/base/error.h"
#include "headrace/base/hash.h"
#include "headrace/exec/thread_team.h"

namespace headrace::bindings {
namespace {

/// Thread-safe. Nothing that holds its lock needs the GIL.
class TableDigest {
 public:
  /// A team shares out the columns, which does not change the value.
  void add(std::span<const Field> fields, std::span<const Array> arrays, int64_t start, int64_t count,
           ThreadTeam* team = nullptr) {
    if (count == 0) return;
    const std::scoped_lock lock(mutex_);
    if (rows_ == 0) columns_.resize(fields.size());
    if (fields.size() != columns_.size()) {
      fail(ErrorKind::Usage, "this data has ", fields.size(), " columns, but the digest has ", columns_.size());
    }
    const auto add_column = [&](size_t i) { columns_[i].update(fields[i], arrays[i], start, count); };
    if (team != nullptr) {
      team->run(fields.size(), std::cref(add_column));
    } else {
      for (size_t i = 0; i < fields.size(); ++i) add_column(i);
    }
    rows_ += count;
  }

  /// The C interface passes a table as a struct. Any other array is one column.
  void add(const Field& field, const Array& array) {
    if (field.shape.layout != Layout::Struct) {
      add({&field, 1}, {&array, 1}, 0, array.length);
      return;
    }
    if (array.count_nulls(0, array.length) > 0) {
      throw Error(ErrorKind::Usage, "a struct array is read as a table, which has no null rows",
                  "make it a table's column");
    }
    add(field.children, array.children, array.offset, array.length);
  }

  void add(Bytes bytes) {
    const std::scoped_lock lock(mutex_);
    raw_.update(bytes);
  }

  uint64_t value() const {
    const std::scoped_lock lock(mutex_);
    uint64_t hash = hash_combine(rows_, raw_.value());
    for (const ColumnDigest& column : columns_) hash = hash_combine(hash, column.value());
    return hash;
  }

  int64_t rows() const {
    const std::scoped_lock lock(mutex_);
    return rows_;
  }

  int64_t bytes() const {
    const std::scoped_lock lock(mutex_);
    int64_t total = raw_.bytes();
    for (const ColumnDigest& column : columns_) total += column.bytes();
    return total;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<ColumnDigest> columns_;
  ColumnDigest raw_;
  int64_t rows_ = 0;
};

void update(TableDigest& digest, nb::handle data) {
  if (nb::isinstance<PythonBatch>(data)) {
    const Batch& batch = nb::cast<const PythonBatch&>(data).batch();
    without_gil([&] { digest.add(batch.schema->fields, *batch.arrays, batch.first_row, batch.rows); });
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
    without_gil([&] { digest_.add(batch.schema->fields, *batch.arrays, batch.first_row, batch.rows, team_.get()); });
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
