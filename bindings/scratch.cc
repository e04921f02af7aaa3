
#include <span>

#include "headrace/codec/checked_blocks.h"
#include "values.h"

namespace headrace::bindings {
namespace {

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
  without_gil([&] { checked_blocks::encode(span_of(bytes), offset, as_bytes(seed), into); });
  return stored;
}

bool decode(const ReadBytes& stored, int64_t offset, const nb::bytes& name, const Values<uint8_t>& bytes) {
  const std::string seed = from_bytes(name);
  return without_gil([&] { return checked_blocks::decode(span_of(stored), offset, as_bytes(seed), span_of(bytes)); });
}

}  // namespace

void bind_scratch(nb::module_& module) {
  module.attr("CHECKED_BLOCK_BYTES") = checked_blocks::kBlockBytes;
  module.def("checked_range", &stored_range);
  module.def("encode_checked", &encode);
  module.def("decode_checked", &decode, nb::arg(), nb::arg(), nb::arg(), nb::arg().noconvert());
}

}  // namespace headrace::bindings
