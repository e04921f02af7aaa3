#include <nanobind/ndarray.h>

#include <span>

#include "bindings.h"
#include "headrace/codec/checked_blocks.h"

namespace headrace::bindings {
namespace {

using ReadBytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using WrittenBytes = nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

nb::tuple stored_range(int64_t offset, int64_t size, int64_t file_size) {
  const ByteRange range = checked_blocks::stored_range({offset, size}, file_size);
  return nb::make_tuple(range.offset, range.size);
}

nb::bytes encode(const ReadBytes& bytes, int64_t offset, const nb::bytes& name) {
  const auto size = static_cast<int64_t>(bytes.size());
  const int64_t stored_size = checked_blocks::stored_range({0, size}, size).size;
  auto stored = checked<nb::bytes>(PyBytes_FromStringAndSize(nullptr, stored_size));
  const std::span into(reinterpret_cast<uint8_t*>(PyBytes_AsString(stored.ptr())), stored.size());
  const std::string seed = from_bytes(name);
  without_gil([&] { checked_blocks::encode({bytes.data(), bytes.size()}, offset, as_bytes(seed), into); });
  return stored;
}

bool decode(const ReadBytes& stored, int64_t offset, const nb::bytes& name, const WrittenBytes& bytes) {
  const std::string seed = from_bytes(name);
  return without_gil([&] {
    return checked_blocks::decode({stored.data(), stored.size()}, offset, as_bytes(seed), {bytes.data(), bytes.size()});
  });
}

}  // namespace

void bind_scratch(nb::module_& module) {
  module.attr("CHECKED_BLOCK_BYTES") = checked_blocks::kBlockBytes;
  module.def("checked_range", &stored_range);
  module.def("encode_checked", &encode);
  module.def("decode_checked", &decode, nb::arg(), nb::arg(), nb::arg(), nb::arg().noconvert());
}

}  // namespace headrace::bindings
