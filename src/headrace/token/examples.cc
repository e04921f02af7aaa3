#include "headrace/token/examples.h"

#include <algorithm>

#include "headrace/base/error.h"

namespace headrace {

// Tokenizers give no offsets, so a border is found by encoding the text up to it.
void encode_example(const PackSettings& settings, const Array& lists, int64_t row, TextEncoder& encoder,
                    BufferPool& pool, TokenRows& output) {
  const Array& texts = lists.children[0];
  const int64_t first = lists.offset_at(row);
  const int64_t count = lists.offset_at(row + 1) - first;
  if (count == 0) return;
  if (texts.count_nulls(first, count) > 0) corrupt(as_text(texts.bytes_at(first)));

  TokenRows encoded(pool);
  const auto encode_first = [&](int64_t parts, Framing around) {
    const int64_t start = texts.offset_at(first);
    const std::string_view text = as_text(texts.values.bytes().subspan(start, texts.offset_at(first + parts) - start));
    encoded.truncate(0);
    encoder.encode({&text, 1}, around, encoded);
    return encoded.ids();
  };
  const Framing framing = count % 2 == 0 ? settings.framing : Framing();
  const std::span<const TokenId> whole = encode_first(count, framing);
  if (std::ssize(whole) > settings.row_length && !settings.truncates) {
    throw Error(ErrorKind::Corrupt,
                concat("the example has ", whole.size(), " tokens, and a row holds ", settings.row_length),
                "raise seq_len, cut such examples off with truncate=True, or leave them out with skip_bad");
  }
  const std::span<TokenId> ids(output.extend(std::ssize(whole)), whole.size());
  std::ranges::copy(whole, ids.begin());

  const auto border = [&](int64_t part, bool is_answers_end) -> int64_t {
    if (part >= count) return std::ssize(ids);
    const std::span<const TokenId> before = encode_first(part, {.bos = framing.bos});
    const int64_t shared = std::ranges::mismatch(before, ids, {}, {}, id_of<TokenId>).in1 - before.begin();
    return std::min(shared + static_cast<int64_t>(is_answers_end && shared < std::ssize(before)), std::ssize(ids));
  };
  for (int64_t part = 0; part < count; part += 2) {
    const int64_t start = part == 0 ? 0 : border(part, true);
    for (int64_t at = start, end = border(part + 1, false); at < end; ++at) ids[at] = as_context(id_of(ids[at]));
  }
}

}  // namespace headrace
