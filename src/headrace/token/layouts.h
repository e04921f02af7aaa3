#pragma once

#include <span>
#include <vector>

#include "headrace/base/buffer_pool.h"
#include "headrace/token/pack_settings.h"

// Packed rows as the arrays that trainers take.
namespace headrace {

Schema layout_schema(const PackSettings& settings);

/// An array for each field of that schema. A row without segments is all padding.
std::vector<Array> lay_out(const PackSettings& settings, std::span<const PackedRow> rows, BufferPool& pool);

}  // namespace headrace
