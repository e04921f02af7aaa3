#include "bindings.h"
#include "headrace/io/node_cache.h"

namespace headrace::bindings {

void bind_cache(nb::module_& module) {
  nb::class_<CacheSettings>(module, "CacheSettings")
      .def("__init__", [](CacheSettings* self, const nb::bytes& folder, int64_t limit) {
        new (self) CacheSettings{.folder = from_bytes(folder), .limit = limit};
      });
  module.def("cache_disk_bytes", [](const nb::bytes& folder) {
    const std::string path = from_bytes(folder);
    return without_gil([&] { return io::NodeCache::disk_bytes(path); });
  });
}

}  // namespace headrace::bindings
