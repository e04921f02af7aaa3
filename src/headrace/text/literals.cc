#include "headrace/text/literals.h"

#include <algorithm>

#include "headrace/base/bytes.h"
#include "headrace/text/search.h"

namespace headrace {

Literals::Literals(std::span<const std::string> strings) : trie_(strings) {
  for (const std::string& string : strings) {
    if (string.empty()) continue;
    if (openings_.empty()) {
      openings_.resize(size_t{1} << 16);
      shared_prefix_ = string;
    }
    shared_prefix_.erase(std::ranges::mismatch(shared_prefix_, string).in1, shared_prefix_.end());
    if (string.size() > 1) {
      openings_[load<uint16_t>(as_bytes(string).data())] = 1;
    } else {
      for (size_t second = 0; second < 256; ++second) openings_[second << 8 | byte_at(string, 0)] = 1;
    }
  }
}

size_t Literals::next_candidate(std::string_view text, size_t from) const {
  if (openings_.empty()) return text.size();
  if (shared_prefix_.size() > 1) return find_pair(text, from, shared_prefix_[0], shared_prefix_[1]);
  if (shared_prefix_.size() == 1) return std::min(text.find(shared_prefix_[0], from), text.size());
  while (from + 1 < text.size() && openings_[load<uint16_t>(as_bytes(text).data() + from)] == 0) ++from;
  return from;
}

Literals::Match Literals::find(std::string_view text, size_t from) const {
  for (size_t at = next_candidate(text, from); at < text.size(); at = next_candidate(text, at + 1)) {
    Match longest{.start = at};
    trie_.walk(text.substr(at), [&](int32_t index, size_t size) {
      if (index != Trie::kNoKey) longest = {at, size, index};
    });
    if (longest.size > 0) return longest;
  }
  return {.start = text.size()};
}

}  // namespace headrace
