// The native parts of python/headrace/writing/mds.py.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "batch.h"
#include "capsules.h"
#include "delegate.h"
#include "headrace/format/mds/encoder.h"
#include "values.h"

namespace headrace::bindings {
namespace {

template <class T>
nb::ndarray<nb::numpy, T> to_numpy(const Buffer& buffer) {
  return {buffer.data(), {buffer.size() / sizeof(T)}, to_owner(buffer)};
}

std::string digest_pieces(const std::string& algorithm, const std::vector<ReadBytes>& pieces) {
  auto piece = pieces.begin();
  const auto next = [&]() -> Buffer {
    while (piece != pieces.end() && piece->size() == 0) ++piece;
    if (piece == pieces.end()) return {};
    const ReadBytes& bytes = *piece++;
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): a hash only reads it.
    return {{std::shared_ptr<void>(), const_cast<uint8_t*>(bytes.data())}, static_cast<int64_t>(bytes.size())};
  };
  return without_gil([&] { return mds::hex_digest(algorithm, next, hashlib_digest); });
}

}  // namespace

void bind_mds(nb::module_& module) {
  nb::class_<mds::Encoder>(module, "MdsEncoder")
      .def("__init__",
           [](mds::Encoder* self, nb::handle schema, const std::map<std::string, std::string>& encodings) {
             new (self) mds::Encoder({.fields = import_field_from(schema).children}, encodings);
           })
      .def("columns",
           [](const mds::Encoder& self) {
             return to_list(self.columns().all, [](const mds::Column& column) {
               return nb::make_tuple(to_name(column.encoding), column.size);
             });
           })
      .def("encode", [](mds::Encoder& self, const PythonBatch& block) {
        const mds::EncodedSamples samples = without_gil([&] { return self.encode(block.batch()); });
        return nb::make_tuple(to_numpy<uint8_t>(samples.bytes), to_numpy<uint32_t>(samples.ends));
      });
  module.def("mds_digest", &digest_pieces);
  module.def("mds_hashes", [] {
    const auto algorithms = mds::hash_algorithms(hashlib_digest);
    return std::vector(algorithms.begin(), algorithms.end());
  });
}

}  // namespace headrace::bindings
