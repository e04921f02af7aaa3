#pragma once

#include <cstdint>
#include <optional>

#include "headrace/format/format.h"

namespace headrace {

/// A cursor that may be able to leave strings where they lie, for a caller that will copy them in another order.
class ViewingCursor : public Cursor {
 public:
  /// Like `read`, but gives a BinaryView array, which holds whole pages. Nothing, and no move, if it cannot.
  virtual std::optional<Array> view(int64_t rows) = 0;
};

inline std::optional<Array> try_to_view(Cursor& cursor, int64_t rows) {
  auto* viewing = dynamic_cast<ViewingCursor*>(&cursor);
  return viewing != nullptr ? viewing->view(rows) : std::nullopt;
}

}  // namespace headrace
