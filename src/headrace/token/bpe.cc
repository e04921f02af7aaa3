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
  explicit BpeEncoder(const Bpe& model) : model_(model), merger_(model.merges), cache_(*this, model.cuts) {}

  void encode(std::string_view text, TokenRows& output) override {
    const std::optional<Pattern>& pattern = model_.definition.pattern;
    const size_t first_id = output.ids().size();
    cache_.start(output);
    Words words;
    for (uint32_t at = 0; at < text.size(); at = words.end()) {
      if (pattern) {
        split_words(*pattern, text, at, words);
      } else {
        model_.cuts.split(text, at, words);
      }
      cache_.append(text, words.all());
    }
    cache_.flush();
    if (!pattern) model_.definition.fallback.fuse(output, first_id);
  }

 private:
  bool is_worth_cutting(std::string_view word) const override {
    constexpr size_t kLeastSize = 6;
    if (word.size() < kLeastSize || byte_at(word, word.size() - 1) < 0x80) return false;
    if (model_.definition.takes_whole_words) return model_.index.find(word) == kNoToken;
    // What lies on either side of a dropped byte may merge.
    return !model_.drops_bytes ||
           std::ranges::all_of(word, [&](uint8_t byte) { return model_.byte_ids[byte] != kNoToken; });
  }

  void encode_together(const NewWords& words) override {
    const bool takes_whole_words = model_.definition.takes_whole_words;
    for (size_t i = 0; i < words.ids.size(); ++i) {
      const std::string_view word = words.texts[i];
      TokenId* const out = words.ids[i].data();
      words.ids[i] = {out, model_.definition.pattern ? write_bytes(word, out) : write_characters(word, out)};
      if (takes_whole_words) model_.index.prefetch(word);
    }
    merger_.merge(words.ids);
    for (size_t i = 0; takes_whole_words && i < words.ids.size(); ++i) {
      const TokenId id = words.are_parts[i] || words.ids[i].size() == 1 ? kNoToken : model_.index.find(words.texts[i]);
      if (id == kNoToken) continue;
      words.ids[i] = words.ids[i].first(1);
      words.ids[i][0] = id;
    }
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
