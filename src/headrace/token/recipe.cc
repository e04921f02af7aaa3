#include "headrace/token/recipe.h"

#include <algorithm>

#include "headrace/base/error.h"
#include "headrace/text/literals.h"
#include "headrace/text/spaces.h"
#include "headrace/text/words.h"

namespace headrace {
namespace {

class LiteralSplitter {
 public:
  explicit LiteralSplitter(std::vector<LiteralToken> tokens) : tokens_(std::move(tokens)), literals_(texts()) {}

  /// Appends the tokens, and between them calls `encode(segment)` for each segment that is not empty.
  template <class Encode>
  void split(std::string_view text, TokenRows& output, const Encode& encode) const {
    size_t done = 0;
    for (Literals::Match match = literals_.find(text, 0); match.size > 0;
         match = literals_.find(text, match.start + match.size)) {
      const LiteralToken& token = tokens_[match.index];
      std::string_view before = text.substr(done, match.start - std::min(done, match.start));
      if (token.strips_left) before = without_final_white_space(before);
      if (!before.empty()) encode(before);
      output.append(token.id);
      const size_t end = match.start + match.size;
      done = token.strips_right ? skip_white_space(text, std::max(done, end)) : end;
    }
    if (done < text.size()) encode(text.substr(done));
  }

 private:
  std::vector<std::string> texts() const {
    std::vector<std::string> texts(tokens_.size());
    std::ranges::transform(tokens_, texts.begin(), &LiteralToken::text);
    return texts;
  }

  std::vector<LiteralToken> tokens_;
  Literals literals_;
};

struct NativeTokenizer final : Tokenizer {
  NativeTokenizer(Recipe source, uint64_t fingerprint)
      : Tokenizer({.vocabulary_size = source.vocabulary_size, .fingerprint = fingerprint}),
        raw_tokens(std::move(source.raw_tokens)),
        normalised_tokens(std::move(source.normalised_tokens)),
        recipe(std::move(source)) {}

  std::unique_ptr<TextEncoder> make_encoder() const override;

  LiteralSplitter raw_tokens;
  LiteralSplitter normalised_tokens;
  Recipe recipe;
};

class NativeEncoder final : public TextEncoder {
 public:
  explicit NativeEncoder(const NativeTokenizer& tokenizer)
      : tokenizer_(tokenizer), recipe_(tokenizer.recipe), model_(recipe_.model->make_encoder()) {}

 private:
  void encode_valid(std::span<const std::string_view> texts, Framing framing, TokenRows& output) override {
    for (const std::string_view text : texts) {
      output.append(framing.bos);
      tokenizer_.raw_tokens.split(text, output,
                                  [&](std::string_view raw) { encode_raw(raw, raw.data() == text.data(), output); });
      output.append(framing.eos);
      output.end_row();
    }
    constexpr size_t kMostBytesKept = 4 * kMiB;
    for (std::string* text : {&normalised_, &prepared_, &spare_}) {
      if (text->capacity() > kMostBytesKept) std::string().swap(*text);
    }
  }

  void encode_raw(std::string_view raw, bool is_first, TokenRows& output) {
    const std::string_view text = apply(recipe_.normalisers, raw, false, normalised_);
    tokenizer_.normalised_tokens.split(text, output, [&](std::string_view segment) {
      const bool takes_prefix = recipe_.prefix == Recipe::Prefix::All ||
                                (recipe_.prefix == Recipe::Prefix::First && is_first && segment.data() == text.data());
      if (takes_prefix || !recipe_.preparers.empty())
        segment = apply(recipe_.preparers, segment, takes_prefix, prepared_);
      if (!segment.empty()) model_->encode(segment, output);
    });
  }

  /// The result lies in `text`, padded.
  std::string_view apply(std::span<const TextStep> steps, std::string_view input, bool takes_prefix,
                         std::string& text) {
    text.reserve(input.size() + 2 * kTextPadding);
    text = input;
    for (const TextStep& step : steps) step(text, spare_);
    if (takes_prefix && !text.empty() && text[0] != ' ') text.insert(0, 1, ' ');
    const size_t size = text.size();
    if (size > INT32_MAX) fail(ErrorKind::Unsupported, "a text is too long to tokenize once it is normalised");
    return {text.append(kTextPadding, '\0').data(), size};
  }

  const NativeTokenizer& tokenizer_;
  const Recipe& recipe_;
  std::unique_ptr<Model::Encoder> model_;
  std::string normalised_;
  std::string prepared_;
  std::string spare_;
};

std::unique_ptr<TextEncoder> NativeTokenizer::make_encoder() const { return std::make_unique<NativeEncoder>(*this); }

}  // namespace

std::shared_ptr<const Tokenizer> make_tokenizer(Recipe recipe, uint64_t fingerprint) {
  return std::make_shared<NativeTokenizer>(std::move(recipe), fingerprint);
}

}  // namespace headrace
