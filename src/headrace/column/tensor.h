#pragma once

#include <cstdint>
#include <span>

#include "headrace/column/schema.h"

namespace headrace {

/// The product of the axes. One that overflows is an error.
int64_t count_elements(std::span<const int64_t> axes);

/// A scalar, a list of fixed size or, with several axes, an `arrow.fixed_shape_tensor`. It has the value's name.
Field tensor_of(const Field& value, std::span<const int64_t> axes);

}  // namespace headrace
