#include "headrace/format/mds/hashes.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

namespace headrace::mds {
namespace {

constexpr auto kAlgorithms = std::to_array<std::string_view>(
    {"xxh3_64", "xxh3_128", "xxh128", "xxh64", "xxh32", "sha1", "sha256", "sha224", "sha512", "sha384", "md5",
     "blake2b", "blake2s", "sha3_224", "sha3_256", "sha3_384", "sha3_512"});
constexpr size_t kOwnAlgorithms = 5;

std::string to_hex(uint64_t value, size_t digits = 16) {
  std::string text(digits, '0');
  for (; digits > 0; value /= 16) text[--digits] = "0123456789abcdef"[value % 16];
  return text;
}

template <class State, auto Reset, auto Update, auto Digest>
auto digest_of(const NextPiece& next) {
  State state{};
  Reset(&state, 0);
  for (Buffer piece; !(piece = next()).empty();) Update(&state, piece.data(), piece.size());
  return Digest(&state);
}

}  // namespace

std::span<const std::string_view> hash_algorithms(const HashLibrary& library) {
  return std::span(kAlgorithms).first(library ? kAlgorithms.size() : kOwnAlgorithms);
}

std::string hex_digest(std::string_view algorithm, const NextPiece& next, const HashLibrary& library) {
  if (!algorithm.starts_with("xxh")) return library(algorithm, next);
  if (algorithm == "xxh32") return to_hex(digest_of<XXH32_state_t, XXH32_reset, XXH32_update, XXH32_digest>(next), 8);
  if (algorithm == "xxh64") return to_hex(digest_of<XXH64_state_t, XXH64_reset, XXH64_update, XXH64_digest>(next));
  if (algorithm == "xxh3_64") {
    return to_hex(digest_of<XXH3_state_t, XXH3_64bits_reset_withSeed, XXH3_64bits_update, XXH3_64bits_digest>(next));
  }
  const XXH128_hash_t hash =
      digest_of<XXH3_state_t, XXH3_128bits_reset_withSeed, XXH3_128bits_update, XXH3_128bits_digest>(next);
  return to_hex(hash.high64) + to_hex(hash.low64);
}

}  // namespace headrace::mds
