#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "each_vector_target.h"
#include "headrace/base/error.h"
#include "headrace/text/nfc.h"
#include "headrace/text/search.h"
#include "headrace/text/spaces.h"
#include "headrace/text/split.h"
#include "headrace/token/merger.h"
#include "headrace/token/recipe.h"

namespace headrace {
namespace {

using Ids = std::vector<TokenId>;
using enum Pattern::Family;

std::string odd_text(std::mt19937& random) {
  constexpr auto kFragments = std::to_array<std::string_view>(
      {" ",      " ",      "\n",      "\r",     "\t",     "a",      "word",      "B",      "'",
       "'s",     "'LL",    "'\u017f", "1",      "234",    ".",      "/",         "\u00e9", "\u00c9",
       "\u4e2d", "\u3002", "\u0301",  "\u00a0", "\u0663", "\u2581", "\U0001f600"});
  std::vector<std::string_view> chosen(2 + random() % 8);
  for (std::string_view& fragment : chosen) fragment = kFragments[random() % kFragments.size()];
  std::string text;
  for (size_t left = random() % 300; left > 0; --left) text += chosen[random() % chosen.size()];
  return text;
}

std::mt19937 seeded() { return std::mt19937(1); }  // NOLINT(bugprone-random-generator-seed)

void expect_the_scalar_words(const Pattern& pattern, const std::string& text) {
  const std::vector<char> padded = [&] {
    std::vector<char> bytes(text.size() + kTextPadding, 's');
    std::ranges::copy(text, bytes.begin());
    return bytes;
  }();
  Words words;
  for (uint32_t at = 0; at < text.size(); at = words.end()) {
    split_words(pattern, {padded.data(), text.size()}, at, words);
    for (size_t i = 0; i < words.count; ++i) {
      ASSERT_EQ(words.bounds[i + 1], match_word(pattern, text, words.bounds[i])) << text;
    }
  }
}

TEST(Split, VectorsAgreeWithTheScalarMatcher) {
  constexpr auto kPatterns = std::to_array<Pattern>({
      {.family = Gpt2},
      {.family = Gpt2, .single_digits = true},
      {.family = Cl100k, .keeps_final_space_whole = true},
      {.family = Cl100k, .single_digits = true, .marks_are_letters = true},
      {.family = O200k},
      {.family = O200k, .single_digits = true, .has_contractions = false},
  });
  std::mt19937 random = seeded();
  on_each_vector_target([&] {
    for (int round = 0; round < 300; ++round) {
      const std::string text = odd_text(random);
      for (const Pattern& pattern : kPatterns) expect_the_scalar_words(pattern, text);
    }
  });
}

TEST(Search, FindsTheBytePairOrRangeAtEveryPlace) {
  ByteSet set;
  set.add(0xe2);
  set.add('x');
  on_each_vector_target([&] {
    for (size_t at = 0; at < 138; ++at) {
      const std::string text = std::string(140, 'b').replace(at, 2, "\xe2x");
      ASSERT_EQ(find_outside(text, 0, 'a', 'z'), at);
      ASSERT_EQ(find_pair(text, 0, '\xe2', 'x'), at);
      ASSERT_EQ(set.find(text, at - at % 50), uint64_t{3} << at % 50);
    }
  });
}

TEST(Search, DropsRepeatsAsUniqueDoes) {
  on_each_vector_target([&] {
    std::mt19937 random = seeded();
    for (int size = 0; size < 400; ++size) {
      std::string text;
      while (std::ssize(text) < size) text.append(random() % (1 + size % 90) + 1, "  ab"[random() % 4]);
      Ids ids(text.begin(), text.end());
      std::string squeezed(text.size(), '?');
      squeezed.resize(drop_repeats(text, ' ', squeezed.data()));
      ids.resize(drop_repeats(ids, ' '));
      text.erase(std::ranges::unique(text, [](char one, char next) { return one == ' ' && next == ' '; }).begin(),
                 text.end());
      ASSERT_EQ(squeezed, text);
      ASSERT_EQ(ids, Ids(text.begin(), text.end()));
    }
  });
}

/// Merges the best pair, over and over.
Ids merge_naively(Ids ids, const std::map<std::pair<TokenId, TokenId>, Merge>& merges) {
  for (;;) {
    const Merge* best = nullptr;
    auto place = ids.end();
    for (auto left = ids.begin(); ids.end() - left > 1; ++left) {
      const auto found = merges.find({left[0], left[1]});
      if (found == merges.end() || (best != nullptr && best->rank <= found->second.rank)) continue;
      best = &found->second;
      place = left;
    }
    if (best == nullptr) return ids;
    *ids.erase(place) = best->merged;
  }
}

TEST(Merger, AgreesWithTheNaiveWayUnderTiesAndRanksOutOfOrder) {
  std::mt19937 random = seeded();
  const auto below = [&](size_t limit) { return static_cast<TokenId>(random() % limit); };
  for (int round = 0; round < 20; ++round) {
    std::vector<Merge> merges;
    std::map<std::pair<TokenId, TokenId>, Merge> by_pair;
    for (TokenId id = 3; id < 30; ++id) {
      const Merge merge = merges.emplace_back(Merge{below(id), below(std::min(id, 6)), below(12), id});
      by_pair[{merge.left, merge.right}] = merge;
    }
    std::vector<Ids> words(40);
    for (Ids& word : words) word.resize(below(90));
    if (round == 0) words[5].resize(2200);
    for (Ids& word : words) std::ranges::generate(word, [&] { return below(3); });

    std::vector<Ids> merged = words;
    std::vector<std::span<TokenId>> spans(merged.begin(), merged.end());
    Merger(MergeTable(merges)).merge(spans);
    for (size_t i = 0; i < words.size(); ++i) {
      ASSERT_EQ(Ids(spans[i].begin(), spans[i].end()), merge_naively(words[i], by_pair));
    }
  }
}

/// Every byte, and then bits of odd text.
Pieces odd_pieces(std::mt19937& random) {
  Pieces pieces;
  for (int byte = 0; byte < 256; ++byte) pieces.emplace_back(1, static_cast<char>(byte));
  for (std::string text; pieces.size() < 600; text = odd_text(random)) {
    const std::string piece = text.substr(0, 2 + random() % 6);
    if (piece.size() > 1 && std::ranges::count(pieces, piece) == 0) pieces.push_back(piece);
  }
  return pieces;
}

std::unique_ptr<const Model> odd_bpe(const Pieces& pieces, std::optional<Pattern> pattern) {
  Ids ids(pieces.size());
  std::iota(ids.begin(), ids.end(), 0);
  return make_bpe({.pieces = pieces,
                   .merges = derive_merges(pieces, ids),
                   .pattern = pattern,
                   .takes_whole_words = pattern.has_value(),
                   .fallback = {.byte_ids = Ids(ids.begin(), ids.begin() + 256)}});
}

std::unique_ptr<const Model> odd_unigram(Pieces pieces) {
  UnigramDefinition unigram{.lowest_score = -30, .fallback = {.byte_ids = Ids(256), .unknown_id = 255}};
  // ASCII has pieces of its own, and a piece is never a byte's token.
  for (TokenId byte = 0; byte < 256; ++byte) unigram.fallback.byte_ids[byte] = std::max(byte, 128);
  for (const std::string& piece : pieces) unigram.scores.push_back(-3.3 * static_cast<double>(piece.size() % 4 + 1));
  std::fill(pieces.begin() + 128, pieces.begin() + 256, "");
  unigram.pieces = std::move(pieces);
  return make_unigram(unigram);
}

TEST(TextEncoder, IdsSpellTheNormalisedTextWhateverIsCached) {
  std::mt19937 random = seeded();
  const Pieces pieces = odd_pieces(random);
  std::array models = {odd_bpe(pieces, Pattern{.family = O200k}), odd_bpe(pieces, {}), odd_unigram(pieces)};
  BufferPool pool;
  for (auto& model : models) {
    const std::vector<TextStep> steps = {compose_canonically, separate_words, replace_space_marks};
    const auto tokenizer = make_tokenizer({.normalisers = steps, .model = std::move(model)}, 0);
    const auto encoder = tokenizer->make_encoder();
    for (int round = 0; round < 200; ++round) {
      std::string text = odd_text(random);
      TokenRows rows(pool);
      encoder->encode(std::array<std::string_view, 2>{text, text}, {}, rows);
      const std::span first = rows.ids().first(rows.offsets()[1]);
      ASSERT_TRUE(std::ranges::equal(first, rows.ids().subspan(first.size())));
      std::string spelled;
      for (const TextStep& step : steps) step(text, spelled);
      spelled.clear();
      for (const TokenId id : first) spelled += pieces[id];
      ASSERT_EQ(spelled, text);
    }
  }
}

TEST(TextEncoder, KeepsTheRowsBeforeAnInvalidTextAndGoesOn) {
  std::mt19937 random = seeded();
  const auto tokenizer = make_tokenizer({.model = odd_bpe(odd_pieces(random), Pattern{})}, 0);
  const auto encoder = tokenizer->make_encoder();
  const std::array<std::string_view, 3> texts = {"x", "y\xff", "z"};
  BufferPool pool;
  TokenRows rows(pool);
  EXPECT_THROW(encoder->encode(texts, {.eos = 9}, rows), Error);
  EXPECT_EQ(rows.rows(), 1);
  encoder->encode(std::span(texts).last(1), {.bos = 8}, rows);
  EXPECT_EQ(Ids(rows.ids().begin(), rows.ids().end()), (Ids{'x', 9, 8, 'z'}));
}

}  // namespace
}  // namespace headrace
