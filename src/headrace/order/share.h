#pragma once

#include <cstdint>

#include "headrace/order/settings.h"

namespace headrace {

/// A run of rows.
struct Rows {
  int64_t first = 0;
  int64_t count = 0;

  int64_t end() const { return first + count; }
};

/// One reading of a stretch of a stream's line, in an order of its own.
struct Pass {
  Rows stretch;
  /// Decides the order.
  uint64_t key = 0;
  /// The places in that order that are read next.
  Rows places;
};

/// What one lane reads of one stream in one epoch: passes over a stretch of the stream's line that is its own in every
/// epoch. Whole passes come first, and then a part of one if the weights ask for it. So over all lanes, no row comes
/// more than once more often than another.
class Share {
 public:
  /// Of the `wanted` rows that the epoch takes from the stream's `rows`, the lane takes `taken`.
  Share(const OrderSettings& settings, int64_t epoch, int64_t lane, size_t stream, int64_t rows, int64_t wanted,
        Rows taken);

  /// What the lane takes in all, unless the mix is changed.
  int64_t size() const { return size_; }
  /// Holds every pass within that size.
  Rows stretch() const;
  /// From the lane's `position`-th row on. Past the size come the rows that were left out, and then further passes.
  Pass pass_at(int64_t position) const;

 private:
  /// A border between lanes. It falls in `row`, of whose copies the lanes before take `copies`.
  struct Border {
    int64_t row = 0;
    int64_t copies = 0;
  };

  int64_t rows_before_pass(int64_t pass) const;
  Pass whole_pass_at(int64_t position) const;
  uint64_t key_of(int64_t epoch, int64_t pass) const;

  uint64_t key_;
  bool is_shuffled_;
  int64_t epoch_;
  int64_t size_;
  int64_t whole_passes_ = 0;
  Border begin_;
  Border end_;
  /// For a lane that was to take nothing.
  Rows even_stretch_;
};

}  // namespace headrace
