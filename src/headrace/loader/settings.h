#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "headrace/dataset/dataset.h"
#include "headrace/io/storage.h"
#include "headrace/loader/features/settings.h"
#include "headrace/order/settings.h"
#include "headrace/token/pack_settings.h"

namespace headrace {

/// The data-parallel ranks. Those of a node are neighbours.
struct World {
  int64_t rank = 0;
  int64_t size = 1;
  int64_t local_size = 1;
};

/// How much of a stream an epoch takes. At most one is given; without any, each row once.
struct Weight {
  std::optional<double> proportion;
  std::optional<double> repeat;
  std::optional<int64_t> choose;
};

/// What becomes of rows once they are read: a filter or a function. Thread-safe.
class View {
 public:
  virtual ~View() = default;
  virtual const std::shared_ptr<const Schema>& schema() const = 0;
  /// Tells it from other views, in saved states.
  virtual uint64_t fingerprint() const = 0;
  /// Whether each row becomes one row.
  virtual bool keeps_rows() const = 0;
  /// The same rows always give the same result, of any length.
  virtual Batch apply(const Batch& rows, BufferPool& pool) const = 0;
};

struct Stream {
  const std::shared_ptr<const Schema>& schema() const { return view ? view->schema() : dataset.schema(); }

  Dataset dataset;
  std::optional<std::string> name;
  Weight weight;
  std::shared_ptr<const View> view;
};

struct LoaderSettings {
  /// Even a short batch is never empty.
  int64_t least_batch_rows() const { return last_batch == LastBatch::Pad ? batch_size : 1; }

  // These decide which rows each batch holds, so a saved state carries them.
  int64_t batch_size = 1;
  Shuffle shuffle = Shuffle::None;
  uint64_t seed = 0;
  /// In rows. By default it follows from the size of a row, or from a loaded state.
  std::optional<int64_t> shuffle_window;
  LastBatch last_batch = LastBatch::Short;
  Batching batching = Batching::Random;
  /// By default one batch for each rank.
  std::optional<int64_t> global_batch_size;
  /// By default they follow from a given global batch, or else from the world, or from a loaded state.
  std::optional<int64_t> lanes;
  std::optional<PackSettings> pack;

  World world;
  Shaping shaping;

  /// How long one iteration runs. Without either it is endless, and `steps`, of global batches, overrides `epochs`.
  std::optional<int64_t> epochs = 1;
  std::optional<int64_t> steps;

  // These change only speed and memory.
  std::optional<int> threads;
  std::optional<int64_t> memory;
  /// Batches to decode ahead of the consumer.
  std::optional<int64_t> prefetch;
  IoMode io = IoMode::Auto;
  std::optional<CacheSettings> cache;
};

}  // namespace headrace
