#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace headrace {

/// Replaces parts of a string from front to back, in linear time, and copies nothing if none is replaced.
class Rewriter {
 public:
  /// `spare` is working memory.
  Rewriter(std::string& text, std::string& spare) : text_(text), output_(spare) { output_.clear(); }

  /// Positions are those of the original, which stays as it is until `finish`.
  void replace(size_t start, size_t size, std::string_view replacement) {
    output_.append(text_, copied_, start - copied_).append(replacement);
    copied_ = start + size;
  }

  void finish() {
    if (copied_ > 0) text_.swap(output_.append(text_, copied_));
  }

 private:
  std::string& text_;
  std::string& output_;
  size_t copied_ = 0;
};

}  // namespace headrace
