#include <algorithm>
#include <array>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/text/split.h"
#include "headrace/text/utf8.h"
#include "headrace/token/cuts.h"
#include "headrace/token/merger.h"
#include "headrace/token/model.h"
#include "headrace/token/word_cache.h"

namespace headrace {
namespace {

struct Bpe final : Model {
  explicit Bpe(BpeDefinition source)
      : definition(std::move(source)),
        index(definition.pieces),
        // SentencePiece numbers its characters by frequency, which puts the space first.
        merges(std::exchange(definition.merges, {}), definition.pattern ? 0 : index.find(" ")),
        cuts(definition.pieces, definition.splits_at_spaces) {
    for (size_t byte = 0; byte < byte_ids.size(); ++byte)
      byte_ids[byte] = index.find(std::string(1, static_cast<char>(byte)));
    drops_bytes = definition.pattern && std::ranges::count(byte_ids, kNoToken) > 0;
    if (drops_bytes && definition.takes_whole_words) fail(ErrorKind::Unsupported, "bytes with no token");
    if (!definition.pattern && byte_ids[' '] == kNoToken) fail(ErrorKind::Unsupported, "a vocabulary with no space");
  }

  std::unique_ptr<Encoder> make_encoder() const override;

  BpeDefinition definition;
  PieceIndex index;
  MergeTable merges;
  Cuts cuts;
  std::array<TokenId, 256> byte_ids{};
  bool drops_bytes = false;
};

class BpeEncoder final : public Model::Encoder, WordCache::Source {
 public:
  explicit BpeEncoder(const Bpe& model) : model_(model), merger_(model.merges), cache_(*this) {}

  void encode(std::string_view text, TokenRows& output) override {
    const std::optional<Pattern>& pattern = model_.definition.pattern;
    const size_t first_id = output.ids().size();
    Words words;
    for (uint32_t at = 0; at < text.size(); at = words.end()) {
      if (pattern) {
        split_words(*pattern, text, at, words);
      } else {
        model_.cuts.split(text, at, words);
      }
      output.keep_until(cache_.encode(text, words.all(), false, output.extend(words.end() - at)));
    }
    if (!pattern) model_.definition.fallback.fuse(output, first_id);
  }

 private:
  Result encode_word(std::string_view word, bool is_part, TokenId* out) override {
    if (is_part || !is_worth_cutting(word)) {
      return {.end = model_.definition.pattern ? write_bytes(word, out) : write_characters(word, out),
              .is_finished = false};
    }
    *out = whole_word(word);
    return {*out == kNoToken ? encode_parts(word, out) : out + 1};
  }

  void finish(std::span<const std::string_view> words, bool are_parts, std::span<std::span<TokenId>> ids) override {
    if (are_parts || !model_.definition.takes_whole_words) words = {};
    for (const std::string_view word : words) model_.index.prefetch(word);
    merger_.merge(ids);
    for (size_t i = 0; i < words.size(); ++i) {
      const TokenId id = ids[i].size() == 1 ? kNoToken : whole_word(words[i]);
      if (id == kNoToken) continue;
      ids[i] = {ids[i].data(), 1};
      ids[i][0] = id;
    }
  }

  TokenId whole_word(std::string_view word) const {
    return model_.definition.takes_whole_words ? model_.index.find(word) : kNoToken;
  }

  bool is_worth_cutting(std::string_view word) const {
    constexpr size_t kLeastSize = 6;
    if (word.size() < kLeastSize || byte_at(word, word.size() - 1) < 0x80) return false;
    // What lies on either side of a dropped byte may merge.
    return !model_.drops_bytes ||
           std::ranges::all_of(word, [&](uint8_t byte) { return model_.byte_ids[byte] != kNoToken; });
  }

  TokenId* encode_parts(std::string_view word, TokenId* out) {
    Words parts;
    for (uint32_t at = 0; at < word.size(); at = parts.end()) {
      model_.cuts.split_finely(word, at, parts);
      out = cache_.encode(word, parts.all(), true, out);
    }
    return out;
  }

  TokenId* write_bytes(std::string_view word, TokenId* out) const {
    for (const uint8_t byte : word) {
      const TokenId id = model_.byte_ids[byte];
      *out = id;
      out += static_cast<int>(id != kNoToken);
    }
    return out;
  }

  TokenId* write_characters(std::string_view word, TokenId* out) const {
    while (!word.empty()) {
      const std::string_view character = word.substr(0, character_size(byte_at(word, 0)));
      *out = character.size() == 1 ? model_.byte_ids[byte_at(word, 0)] : model_.index.find(character);
      out = *out == kNoToken ? model_.definition.fallback.write(character, out) : out + 1;
      word.remove_prefix(character.size());
    }
    return out;
  }

  const Bpe& model_;
  Merger merger_;
  WordCache cache_;
};

std::unique_ptr<Model::Encoder> Bpe::make_encoder() const { return std::make_unique<BpeEncoder>(*this); }

}  // namespace

std::unique_ptr<const Model> make_bpe(BpeDefinition definition) { return std::make_unique<Bpe>(std::move(definition)); }

}  // namespace headrace
