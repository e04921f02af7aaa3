#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "headrace/base/buffer_pool.h"
#include "headrace/column/batch.h"

namespace headrace {

/// The batches of some whole steps, as long arrays and where to cut them.
class Delivery {
 public:
  /// There is one for each stream that fills batches alone. Its arrays may be filled in later.
  size_t add_part(Batch part);
  /// The next batches have this many real rows of a part, perhaps none, and then `padding` more of it.
  void add_batches(size_t part, int64_t rows, int64_t batches = 1, int64_t padding = 0);

  bool is_empty() const { return next_cut_ == cuts_.size(); }
  Batch take();
  int64_t bytes_taken() const;

  /// Gives other columns for some whole batches of `batch_rows`, as a part.
  using Remake = std::function<Batch(const Batch& rows, int64_t batch_rows)>;
  /// The same batches with other columns, each padded to `least_rows` first. None may have been taken.
  Delivery remade(int64_t least_rows, BufferPool& pool, const Remake& remake) &&;

 private:
  struct Cut {
    size_t part = 0;
    int64_t rows = 0;
    int64_t batches = 0;
    int64_t padding = 0;
  };

  /// The `first_row` of each is the next to take.
  std::vector<Batch> parts_;
  std::vector<Cut> cuts_;
  size_t next_cut_ = 0;
};

/// A copy with empty rows added, up to `rows`.
Batch padded(const Batch& batch, int64_t rows, BufferPool& pool);

}  // namespace headrace
