#include "headrace/dataset/file_names.h"

#include <algorithm>
#include <array>

namespace headrace {
namespace {

constexpr auto kSideExtensions = std::to_array<std::string_view>({
    ".md",  ".rst",  ".txt", ".html",   ".pdf", ".json", ".yaml",    ".yml",        ".toml",
    ".py",  ".sh",   ".log", ".ipynb",  ".crc", ".md5",  ".sha256",  ".lock",       ".bak",
    ".old", ".orig", ".tmp", ".backup", ".swp", ".part", ".partial", ".incomplete", ".crdownload",
});
constexpr auto kSideNames = std::to_array<std::string_view>(
    {"readme", "license", "licence", "notice", "copying", "makefile", "manifest", "md5sums", "sha256sums"});
constexpr auto kCompressionExtensions =
    std::to_array<std::string_view>({".gz", ".gzip", ".bz2", ".xz", ".zst", ".lz4", ".zip"});

// Hugging Face datasets keeps the results of map, filter and shuffle beside the data, named by a 64-bit fingerprint.
bool is_cached_transform(std::string_view name) {
  constexpr std::string_view kPrefix = "cache-";
  constexpr size_t kDigits = 16;
  return name.starts_with(kPrefix) &&
         name.find_first_not_of("0123456789abcdef", kPrefix.size()) == kPrefix.size() + kDigits;
}

}  // namespace

std::string to_lower_case(std::string text) {
  // Not std::tolower, which would make a dataset's files depend on the locale.
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

std::string extension_of(const std::filesystem::path& path) { return to_lower_case(path.extension()); }

bool is_hidden(std::string_view name) {
  return name.starts_with('.') || name.starts_with('_') || is_cached_transform(name);
}

bool is_side_file(const std::filesystem::path& path) {
  return path.native().ends_with('~') || std::ranges::count(kSideExtensions, extension_of(path)) > 0 ||
         std::ranges::count(kSideNames, to_lower_case(path.filename())) > 0;
}

bool is_compression_extension(std::string_view extension) {
  return std::ranges::count(kCompressionExtensions, extension) > 0;
}

}  // namespace headrace
