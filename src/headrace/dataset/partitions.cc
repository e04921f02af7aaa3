#include "headrace/dataset/partitions.h"

#include <charconv>

#include "headrace/base/error.h"
#include "headrace/base/utf8.h"

namespace headrace {
namespace {

constexpr std::string_view kNullValue = "__HIVE_DEFAULT_PARTITION__";

template <class Integer>
std::optional<Integer> parse_whole(std::string_view text, int base) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

// A percent sign that starts no escape stands for itself.
std::string decode_percents(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const auto escaped = text[0] == '%' && text.size() > 2 ? parse_whole<uint8_t>(text.substr(1, 2), 16) : std::nullopt;
    decoded += escaped ? static_cast<char>(*escaped) : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

}  // namespace

std::optional<int32_t> Partition::as_integer() const { return value ? parse_whole<int32_t>(*value, 10) : std::nullopt; }

std::optional<Partition> parse_partition(std::string_view folder_name) {
  const size_t equals = folder_name.find('=');
  if (equals == 0 || equals == std::string_view::npos) return std::nullopt;
  Partition partition{.key = decode_percents(folder_name.substr(0, equals))};
  if (const std::string_view value = folder_name.substr(equals + 1); value != kNullValue) {
    partition.value = decode_percents(value);
  }
  return partition;
}

std::vector<Partition> partitions_of(const std::filesystem::path& file) {
  std::vector<Partition> partitions;
  if (file.native().find('=') == std::string::npos) return partitions;
  for (const auto& folder : file.parent_path()) {
    std::optional<Partition> partition = parse_partition(folder.native());
    if (!partition) continue;
    if (!is_utf8(partition->key) || !is_utf8(partition->value.value_or(""))) {
      corrupt("the partition '", folder.native(), "' is not UTF-8");
    }
    partitions.push_back(*std::move(partition));
  }
  return partitions;
}

}  // namespace headrace
