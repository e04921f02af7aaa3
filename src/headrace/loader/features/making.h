#pragma once

#include "headrace/base/buffer_pool.h"
#include "headrace/column/batch.h"
#include "headrace/loader/features/recipe.h"

namespace headrace {

/// The feature of `rows`, which are whole batches of `batch_rows`.
Array make_feature(const FeatureRecipe& recipe, const Batch& rows, int64_t batch_rows, BufferPool& pool);

}  // namespace headrace
