#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Hive partitioning: a folder named "key=value" gives every row below it a column.
namespace headrace {

struct Partition {
  std::string key;
  /// Nothing for a null.
  std::optional<std::string> value;

  /// Nothing unless the whole value is a 32-bit integer.
  std::optional<int32_t> as_integer() const;
};

/// Nothing if the name has another form.
std::optional<Partition> parse_partition(std::string_view folder_name);

/// From the folders of a file's path, outermost first.
std::vector<Partition> partitions_of(const std::filesystem::path& file);

}  // namespace headrace
