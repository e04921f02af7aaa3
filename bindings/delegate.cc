#include "delegate.h"

#include <nanobind/stl/vector.h>

#include <exception>
#include <utility>

#include "capsules.h"
#include "errors.h"
#include "headrace/base/error.h"
#include "headrace/format/parquet/delegate.h"
#include "headrace/format/registry.h"

namespace headrace::bindings {
namespace {

nb::object delegate_function(const char* name) { return nb::module_::import_("headrace.parquet_delegate").attr(name); }

/// A source as Python sees it. It remembers a failure, which pyarrow might pass on as one of its own.
class LentSource {
 public:
  explicit LentSource(ByteSource& source) : source_(&source) {}

  int64_t size() const { return source_->size(); }

  nb::bytes read(int64_t offset, int64_t size) {
    try {
      const Buffer buffer = without_gil([&] { return source_->read({.offset = offset, .size = size}); });
      return nb::bytes(buffer.data(), buffer.size());
    } catch (const Error&) {
      failure_ = std::current_exception();
      throw;
    }
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  ByteSource* source_;
  std::exception_ptr failure_;
};

/// Made and advanced in Python, and destroyed anywhere.
class ColumnReader {
 public:
  ColumnReader(const std::string& metadata, const std::vector<size_t>& leaves, int64_t batch_rows, ByteSource& source)
      : source_(nb::cast(LentSource(source))),
        batches_(delegate_function("read_column")(to_bytes(metadata), leaves, batch_rows, source_)) {}

  ~ColumnReader() {
    drop_anywhere(batches_);
    drop_anywhere(source_);
  }
  ColumnReader(const ColumnReader&) = delete;
  ColumnReader& operator=(const ColumnReader&) = delete;

  std::optional<Array> next() const {
    const nb::object batch = nb::steal(PyIter_Next(batches_.ptr()));
    if (batch.is_valid()) return import_array_from(batch).array.children.at(0);
    if (PyErr_Occurred() == nullptr) return std::nullopt;
    nb::python_error error;
    nb::inst_ptr<LentSource>(source_)->rethrow_failure();
    throw std::move(error);
  }

 private:
  nb::object source_;
  nb::object batches_;
};

class PyarrowDelegate final : public parquet::Delegate {
 public:
  std::vector<Field> read_fields(const std::string& metadata) const override {
    return in_python([&] { return import_field_from(delegate_function("read_schema")(to_bytes(metadata))).children; });
  }

  Reader open(const std::string& metadata, const std::vector<size_t>& leaves, int64_t batch_rows,
              ByteSource& source) const override {
    const auto reader = in_python([&] { return std::make_shared<ColumnReader>(metadata, leaves, batch_rows, source); });
    return [reader] { return in_python([&] { return reader->next(); }); };
  }
};

}  // namespace

Formats python_formats() { return all_formats(std::make_shared<const PyarrowDelegate>(), hashlib_digest); }

std::string hashlib_digest(std::string_view algorithm, const mds::NextPiece& next) {
  return in_python([&] {
    const nb::object hash =
        nb::module_::import_("hashlib").attr("new")(to_name(algorithm), nb::arg("usedforsecurity") = false);
    for (Buffer piece; !(piece = without_gil(next)).empty();) {
      hash.attr("update")(checked(PyMemoryView_FromMemory(piece.as<char>(), piece.size(), PyBUF_READ)));
    }
    return std::string(nb::str(hash.attr("hexdigest")()).c_str());
  });
}

void bind_delegate(nb::module_& module) {
  nb::class_<LentSource>(module, "ByteSource").def_prop_ro("size", &LentSource::size).def("read", &LentSource::read);
}

}  // namespace headrace::bindings
