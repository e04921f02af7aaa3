#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/base/bytes.h"
#include "headrace/column/schema.h"

// A file that is one array of numbers, after a header of NumPy's or of llm.c's, or none.
namespace headrace::tokens {

inline constexpr std::string_view kColumn = "tokens";
/// NumPy itself reads no longer one unless it is told to.
inline constexpr int64_t kMostHeaderBytes = 16 * kKiB;

struct ArrayFile {
  /// `dtype` is NumPy's name for the numbers of a file without a header. One with a header must agree with it.
  ArrayFile(Bytes head, const std::optional<std::string>& dtype);

  /// Who defines the header.
  std::string_view variant;
  int64_t header_bytes = 0;
  Field number;
  /// Nothing without a header.
  std::optional<std::vector<int64_t>> shape;
};

bool has_numpy_header(Bytes head);
bool has_llm_c_header(Bytes head);

/// From a name such as "uint16". Any other is an error.
Field number_named(std::string_view dtype);

}  // namespace headrace::tokens
