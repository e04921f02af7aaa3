// What decides a loader's order, and the forecast that is made from it.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "bindings.h"
#include "headrace/loader/loader.h"
#include "headrace/loader/sizing.h"
#include "view.h"

namespace headrace::bindings {
namespace {

void make_stream(Stream* self, const Dataset& dataset, const std::optional<nb::bytes>& name,
                 std::optional<double> proportion, std::optional<double> repeat, std::optional<int64_t> choose) {
  std::construct_at(self, Stream{dataset, from_bytes(name), {proportion, repeat, choose}});
}

Forecast forecast_described(size_t shards, int64_t rows, int64_t size, int64_t block_rows,
                            const LoaderSettings& settings) {
  const double row_bytes = std::max(static_cast<double>(size) / static_cast<double>(rows), 1.0);
  const StreamShape shape{.shard_rows = std::vector(shards, rows),
                          .shard_bytes = std::vector(shards, size),
                          .block_rows = block_rows,
                          .row_bytes = row_bytes,
                          .cursor_bytes = static_cast<int64_t>(row_bytes * static_cast<double>(block_rows))};
  return Forecast::make({&shape, 1}, settings);
}

void add_feature(LoaderSettings& self, const nb::bytes& name, const std::vector<nb::bytes>& columns, Feature::Form form,
                 std::optional<NumberType> type, std::optional<Number> fill, std::vector<int64_t> buckets) {
  self.shaping.features.push_back({from_bytes(name), from_bytes(columns), form, type, fill, std::move(buckets)});
}

void set_fill(LoaderSettings& self, const std::optional<nb::bytes>& name, Number fill) {
  if (name) {
    self.shaping.fills[from_bytes(*name)] = fill;
  } else {
    self.shaping.fill = fill;
  }
}

void bind_choices(nb::module_& module) {
  nb::enum_<Feature::Form>(module, "FeatureForm")
      .value("AS_STORED", Feature::Form::AsStored)
      .value("SINGLE", Feature::Form::Single)
      .value("ROW_MAJOR", Feature::Form::RowMajor)
      .value("FEATURE_MAJOR", Feature::Form::FeatureMajor);
  nb::enum_<NumberType>(module, "NumberType")
      .value("BOOL", NumberType::Bool)
      .value("INT8", NumberType::Int8)
      .value("INT16", NumberType::Int16)
      .value("INT32", NumberType::Int32)
      .value("INT64", NumberType::Int64)
      .value("UINT8", NumberType::Uint8)
      .value("UINT16", NumberType::Uint16)
      .value("UINT32", NumberType::Uint32)
      .value("UINT64", NumberType::Uint64)
      .value("FLOAT16", NumberType::Float16)
      .value("FLOAT32", NumberType::Float32)
      .value("FLOAT64", NumberType::Float64);
  nb::enum_<Shuffle>(module, "Shuffle")
      .value("NONE", Shuffle::None)
      .value("BLOCKS", Shuffle::Blocks)
      .value("ROWS", Shuffle::Rows);
  nb::enum_<LastBatch>(module, "LastBatch")
      .value("SHORT", LastBatch::Short)
      .value("PAD", LastBatch::Pad)
      .value("DROP", LastBatch::Drop);
  nb::enum_<Batching>(module, "Batching")
      .value("RANDOM", Batching::Random)
      .value("STRATIFIED", Batching::Stratified)
      .value("PER_STREAM", Batching::PerStream)
      .value("DEVICE_PER_STREAM", Batching::DevicePerStream);
  nb::enum_<IoMode>(module, "IoMode")
      .value("AUTO", IoMode::Auto)
      .value("MMAP", IoMode::Mmap)
      .value("PREAD", IoMode::Pread)
      .value("DIRECT", IoMode::Direct);
}

}  // namespace

void bind_order(nb::module_& module) {
  bind_choices(module);
  nb::class_<LoaderSettings>(module, "LoaderSettings")
      .def(nb::init<>())
      .def_rw("batch_size", &LoaderSettings::batch_size)
      .def_rw("shuffle", &LoaderSettings::shuffle)
      .def_rw("seed", &LoaderSettings::seed)
      .def_rw("shuffle_window", &LoaderSettings::shuffle_window)
      .def_rw("last_batch", &LoaderSettings::last_batch)
      .def_rw("batching", &LoaderSettings::batching)
      .def_rw("global_batch_size", &LoaderSettings::global_batch_size)
      .def_rw("lanes", &LoaderSettings::lanes)
      .def_rw("pack", &LoaderSettings::pack)
      .def_rw("epochs", &LoaderSettings::epochs)
      .def_rw("steps", &LoaderSettings::steps)
      .def_rw("threads", &LoaderSettings::threads)
      .def("decoding_threads", &wanted_threads)
      .def_rw("memory", &LoaderSettings::memory)
      .def_rw("prefetch", &LoaderSettings::prefetch)
      .def_rw("io", &LoaderSettings::io)
      .def_rw("cache", &LoaderSettings::cache)
      .def("add_feature", &add_feature, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg())
      .def("set_fill", &set_fill, nb::arg().none(), nb::arg())
      .def("expect_tensors",
           [](LoaderSettings& self, bool narrows) {
             self.shaping.refuses_nulls = true;
             self.shaping.narrows = narrows;
           })
      .def("set_world", [](LoaderSettings& self, int64_t rank, int64_t size, int64_t local_size) {
        self.world = {rank, size, local_size};
      });
  const auto optional = nb::arg().none();
  nb::class_<Stream>(module, "Stream")
      .def("__init__", &make_stream, nb::arg(), optional, optional, optional, optional)
      .def("set_view", [](Stream& self, nb::object apply, nb::handle schema, uint64_t fingerprint, bool keeps_rows) {
        self.view = python_view(std::move(apply), schema, fingerprint, keeps_rows);
      });

  nb::class_<OrderSettings>(module, "OrderSettings")
      .def_ro("global_batch_size", &OrderSettings::global_batch_size)
      .def_ro("lanes", &OrderSettings::lanes)
      .def_ro("shuffle_window", &OrderSettings::shuffle_window)
      .def_prop_ro("stream_rows", [](const OrderSettings& self) { return self.phases.back().rows; });
  nb::class_<Forecast>(module, "Forecast")
      .def_ro("order", &Forecast::order)
      .def_ro("steps", &Forecast::steps)
      .def_ro("bytes", &Forecast::bytes)
      .def_ro("node_bytes", &Forecast::node_bytes)
      .def_ro("least_cache_bytes", &Forecast::least_cache_bytes)
      .def_ro("is_estimate", &Forecast::is_estimate)
      .def_ro("shards", &Forecast::shards)
      .def_ro("shards_per_batch", &Forecast::shards_per_batch);
  const nb::call_guard<ReleasedGil> released;
  module.def("forecast", &forecast, released);
  module.def("forecast_described", &forecast_described, released);
}

}  // namespace headrace::bindings
