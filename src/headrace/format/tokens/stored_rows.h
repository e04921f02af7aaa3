#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "headrace/format/format.h"

// Rows of numbers that lie in a file as they do in an array, so that a batch can be the file's own pages.
namespace headrace::tokens {

inline constexpr int64_t kBlockBytes = 4 * kMiB;

/// Rows of one size, which are numbers or fixed lists of them.
std::shared_ptr<const Block> block_of_equal_rows(ByteRange range, int64_t row_bytes);

/// Lists. `bounds` has the offset in the file of each, and of their end.
std::shared_ptr<const Block> block_of_lists(std::vector<int64_t> bounds);

/// Stands for the column when none is selected.
std::shared_ptr<const Block> block_of_no_column();

ShardDescription describe_numbers(std::string_view variant, int64_t bytes, size_t columns);

}  // namespace headrace::tokens
