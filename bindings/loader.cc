#include "headrace/loader/loader.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <utility>
#include <vector>

#include "batch.h"

namespace headrace::bindings {
namespace {

/// Guarded by the GIL.
std::vector<std::weak_ptr<Loader>>& live_loaders() {
  static std::vector<std::weak_ptr<Loader>> loaders;
  return loaders;
}

using SharedLoader = EndedWithoutGil<Loader>;

void make_loader(SharedLoader* self, const std::vector<Stream>& streams, const LoaderSettings& settings) {
  auto loader = without_gil([&] { return std::make_shared<Loader>(streams, settings); });
  std::erase_if(live_loaders(), [](const std::weak_ptr<Loader>& known) { return known.expired(); });
  live_loaders().emplace_back(loader);
  new (self) SharedLoader(std::move(loader));
}

class BatchIterator {
 public:
  explicit BatchIterator(const SharedLoader& loader)
      : loader_(loader), iteration_(without_gil([&] { return loader->start(); })) {}
  ~BatchIterator() {
    without_gil([this] { loader_->stop(iteration_); });
  }
  BatchIterator(const BatchIterator&) = delete;
  BatchIterator& operator=(const BatchIterator&) = delete;

  PythonBatch next() {
    // A loop written in C, such as list(loader), neither looks for signals nor lets other threads run.
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (is_exhausted_) throw nb::stop_iteration();
    const bool must_yield_gil = ++calls_ % kCallsBetweenYields == 0;

    // Giving up the GIL for a batch that is ready could mean waiting milliseconds to get it back.
    std::optional<Batch> batch = must_yield_gil ? std::nullopt : loader_->next_if_ready(iteration_);
    if (!batch) batch = without_gil([this] { return loader_->next(iteration_, check_signals); });
    if (batch) return PythonBatch(*std::move(batch));
    is_exhausted_ = true;
    throw nb::stop_iteration();
  }

 private:
  static constexpr int64_t kCallsBetweenYields = 16384;

  SharedLoader loader_;
  Loader::Iteration iteration_;
  int64_t calls_ = 0;
  bool is_exhausted_ = false;
};

nb::dict statistics_of(const SharedLoader& loader) {
  const LoaderStatistics statistics = without_gil([&] { return loader->statistics(); });
  nb::dict converted;
  converted["batches"] = statistics.batches;
  converted["rows"] = statistics.rows;
  converted["bytes_delivered"] = statistics.bytes_delivered;
  converted["bytes_read"] = statistics.bytes_read;
  converted["read_requests"] = statistics.read_requests;
  converted["bytes_downloaded"] = statistics.bytes_downloaded;
  converted["read_retries"] = statistics.read_retries;
  converted["read_latency"] = statistics.read_latencies;
  converted["wait_latency"] = statistics.wait_latencies;
  converted["peak_buffer_bytes"] = statistics.peak_buffer_bytes;
  converted["bottleneck"] = statistics.bottleneck;
  converted["seconds"] = statistics.seconds;
  converted["delegated_columns"] = to_list(statistics.delegated_columns, to_name);
  converted["tokens"] = statistics.tokens;
  converted["skipped_rows"] = statistics.skipped_rows;
  converted["skipped_causes"] = to_list(statistics.skipped_causes, to_message);
  return converted;
}

}  // namespace

void close_live_loaders() {
  const std::vector<std::weak_ptr<Loader>> loaders = std::exchange(live_loaders(), {});
  const ReleasedGil released;
  for (const std::weak_ptr<Loader>& weak : loaders) {
    if (const std::shared_ptr<Loader> loader = weak.lock()) loader->close();
  }
}

void bind_loader(nb::module_& module) {
  nb::class_<BatchIterator>(module, "BatchIterator")
      .def("__iter__", [](nb::object self) { return self; })
      .def("__next__", &BatchIterator::next);

  nb::class_<Bookmark>(module, "Bookmark")
      .def("state", [](const Bookmark& self) { return self.state.to_json(); })
      .def("batch_key", [](const Bookmark& self) {
        return nb::make_tuple(self.state.order.seed, self.place.epoch, self.place.step, self.slot);
      });

  // Even a query may wait for a lock, behind a thread that is stopping an iteration.
  const nb::call_guard<ReleasedGil> released;
  nb::class_<SharedLoader>(module, "Loader")
      .def("__init__", &make_loader)
      .def("start", [](const SharedLoader& self) { return std::make_unique<BatchIterator>(self); })
      .def("statistics", &statistics_of)
      // It follows every batch, and keeps the GIL for the same reason as a ready batch does.
      .def("bookmark", [](const SharedLoader& self) { return self->bookmark(); })
      .def(
          "return_to", [](const SharedLoader& self, const Bookmark& bookmark) { self->return_to(bookmark); }, released)
      .def(
          "length", [](const SharedLoader& self) { return self->length(check_signals); }, released)
      .def(
          "is_empty", [](const SharedLoader& self) { return self->is_empty(); }, released)
      .def(
          "order", [](const SharedLoader& self) { return self->order(); }, released)
      .def(
          "download_factor", [](const SharedLoader& self) { return self->download_factor(); }, released)
      .def(
          "close", [](const SharedLoader& self) { self->close(); }, released)
      .def(
          "save_state", [](const SharedLoader& self) { return self->save_state(); }, released)
      .def(
          "load_state",
          [](const SharedLoader& self, const std::vector<std::string>& states, bool remix) {
            self->load_state(states, remix);
          },
          released)
      .def(
          "has_delivered", [](const SharedLoader& self) { return self->has_delivered(); }, released)
      .def(
          "finish_loop", [](const SharedLoader& self) { self->finish_loop(); }, released)
      .def("set_epoch", [](const SharedLoader& self, int64_t epoch) { self->set_epoch(epoch); }, released);
}

}  // namespace headrace::bindings
