#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "headrace/format/jsonl/lexer.h"

namespace headrace::jsonl {

/// Numbers the keys of the objects at one place in the lines, in the order in which they are added or met.
/// Lines mostly repeat each other, so it first compares the bytes between two values with those that came last time.
class Keys {
 public:
  /// What `next` takes at an object's brace, and gives after its end.
  static constexpr int32_t kNone = -1;

  int32_t size() const { return static_cast<int32_t>(names_.size()); }
  const std::string& name(int32_t key) const { return names_[key]; }
  int32_t find_or_add(std::string_view name);

  /// Moves from the end of one key's value to the start of the next one's.
  int32_t next(Lexer& lexer, int32_t previous) {
    const Step& step = steps_[previous + 1];
    if (!step.starts(lexer.rest())) return read_next(lexer, previous);
    lexer.advance(step.size);
    return step.key;
  }

 private:
  struct Step {
    bool starts(Bytes text) const {
      if (size > text.size()) return false;
      uint64_t difference = 0;
      for (size_t i = 0; i + 1 < words.size(); ++i) difference |= load<uint64_t>(&text[8 * i]) ^ words[i];
      return (difference | (load<uint64_t>(&text[8 * (words.size() - 1)]) ^ words.back()) << (-8 * size & 63)) == 0;
    }

    /// The bytes, such as `, "text": `.
    std::vector<uint64_t> words;
    size_t size = SIZE_MAX;
    int32_t key = kNone;
  };

  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming): the standard's name.
  };

  int32_t read_next(Lexer& lexer, int32_t previous);

  std::vector<std::string> names_;
  std::unordered_map<std::string, int32_t, Hash, std::equal_to<>> numbers_;
  /// From the brace, and from each key's value.
  std::vector<Step> steps_{1};
};

}  // namespace headrace::jsonl
