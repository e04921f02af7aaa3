#include "headrace/token/tokenizer.h"

#include <algorithm>

#include "headrace/base/error.h"
#include "headrace/base/utf8.h"

namespace headrace {
namespace {

bool is_encodable(std::string_view text) { return std::ssize(text) <= TextEncoder::kMaxTextSize && is_utf8(text); }

[[noreturn]] void refuse(std::string_view text) {
  if (std::ssize(text) > TextEncoder::kMaxTextSize) {
    fail(ErrorKind::Unsupported, "a text of ", describe_size(std::ssize(text)),
         " is too long to tokenize: the limit is ", describe_size(TextEncoder::kMaxTextSize));
  }
  corrupt("invalid UTF-8 at byte ", valid_utf8_size(text), " of the text");
}

}  // namespace

void TokenRows::truncate(int64_t rows) {
  offsets_.resize(rows + 1);
  ids_.truncate(offsets_.back() * int64_t{sizeof(TokenId)});
}

void TextEncoder::encode(std::span<const std::string_view> texts, Framing framing, TokenRows& output) {
  // A few at a time, so that they are still in cache once they are checked.
  constexpr size_t kBytesAtOnce = 128 * kKiB;
  while (!texts.empty()) {
    size_t count = 0;
    for (size_t bytes = 0; count < texts.size() && bytes < kBytesAtOnce && is_encodable(texts[count]); ++count) {
      bytes += texts[count].size();
    }
    if (count == 0) refuse(texts.front());
    try {
      encode_valid(texts.first(count), framing, output);
    } catch (...) {
      output.truncate(output.rows());
      throw;
    }
    texts = texts.subspan(count);
  }
}

void TextEncoder::encode(const Array& texts, int64_t start, int64_t count, Framing framing, TokenRows& output) {
  std::vector<std::string_view> views;
  for_each_validity_run(texts, start, count, [&](int64_t first, int64_t run, bool is_valid) {
    views.clear();
    for (int64_t row = first; row < first + run; ++row) {
      if (is_valid) {
        views.push_back(as_text(texts.bytes_at(row)));
      } else {
        output.end_row();
      }
    }
    encode(views, framing, output);
  });
}

}  // namespace headrace
