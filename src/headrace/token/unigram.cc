// The libraries find the best path through a whole text, with a running score. Text is cut here where every path must
// pass, so a word's best path depends on what came before only through the rounding of that score. A word whose best
// path wins by more than rounding can explain is cached. The others are searched each time, from the true score, which
// is worked out from the ids so far.
#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/text/trie.h"
#include "headrace/text/utf8.h"
#include "headrace/token/cuts.h"
#include "headrace/token/model.h"
#include "headrace/token/word_cache.h"

namespace headrace {
namespace {

template <class Score>
struct Unigram final : Model {
  static constexpr Score kUnknownPenalty = 10;
  static constexpr bool kRebases = std::is_same_v<Score, float>;
  /// SentencePiece rebases a score that passes this. Doubles get as coarse only much later.
  static constexpr Score kScoreLimit = kRebases ? 1e5 : 1e12;
  /// The most that one addition is off by, within the limit.
  static constexpr Score kRounding = 1.0 / 256;

  explicit Unigram(const UnigramDefinition& definition)
      : trie(definition.pieces),
        cuts(definition.pieces, definition.splits_at_spaces),
        fallback(definition.fallback),
        scores(definition.scores.begin(), definition.scores.end()),
        unknown_score(static_cast<Score>(definition.lowest_score) - kUnknownPenalty),
        splits_at_spaces(definition.splits_at_spaces) {
    if (std::ranges::count(definition.pieces, " ") == 0) fail(ErrorKind::Unsupported, "a vocabulary with no space");
    largest_step = std::abs(unknown_score);
    for (size_t id = 0; id < scores.size(); ++id) {
      if (!definition.pieces[id].empty()) largest_step = std::max(largest_step, std::abs(scores[id]));
      starts_with_space.push_back(definition.pieces[id].starts_with(' '));
    }
    // Sums then stay finite, so every character is reached.
    if (largest_step > 1e20) fail(ErrorKind::Unsupported, "scores this large");
    added_scores = scores;
    scores.insert(scores.begin(), -std::numeric_limits<Score>::infinity());
    added_scores[fallback.unknown_id] = unknown_score;
    for (size_t byte = 0; byte < fallback.byte_ids.size(); ++byte) {
      added_scores[fallback.byte_ids[byte]] = is_continuation(byte) ? 0 : unknown_score;
    }
  }

  std::unique_ptr<Encoder> make_encoder() const override;

  Trie trie;
  Cuts cuts;
  Fallback fallback;
  /// From Trie::kNoKey on, which loses to everything, so that the search needs no branch for it.
  std::vector<Score> scores;
  /// What each id in the output has added to the running score.
  std::vector<Score> added_scores;
  std::vector<bool> starts_with_space;
  Score unknown_score;
  Score largest_step;
  bool splits_at_spaces;
};

template <class Score>
class UnigramEncoder final : public Model::Encoder, WordCache::Source {
 public:
  explicit UnigramEncoder(const Unigram<Score>& model) : model_(model), cache_(*this, model.cuts) {}

  void encode(std::string_view text, TokenRows& output) override {
    output_ = &output;
    const size_t first_id = scored_ids_ = output.ids().size();
    score_ = 0;
    safe_end_ = 0;
    cache_.start(output);
    Words words;
    for (uint32_t at = 0; at < text.size(); at = words.end()) {
      model_.cuts.split(text, at, words);
      encode_words(text, words.all());
    }
    model_.fallback.fuse(output, first_id);
    constexpr size_t kMostNodesKept = size_t{1} << 16;
    if (lattice_.size() > kMostNodesKept) lattice_ = std::vector<Node>();
  }

 private:
  static constexpr Score kUnreached = -std::numeric_limits<Score>::infinity();

  /// The best path that ends at some byte.
  struct Node {
    Score score = kUnreached;
    Score runner_up = kUnreached;
    /// Its last step. kNoToken is an unknown character.
    TokenId id = kNoToken;
    uint32_t size = 0;
  };

  /// Uses the cache only for as many words at a time as cannot take any path's score past the limit.
  void encode_words(std::string_view text, std::span<const uint32_t> bounds) {
    while (bounds.size() > 1) {
      if (bounds[1] > safe_end_) {
        catch_up(std::to_address(output_->ids().end()));
        safe_end_ = bounds[0] + (Unigram<Score>::kScoreLimit - std::abs(score_)) / (model_.largest_step + 1.0);
      }
      const size_t safe =
          safe_end_ >= bounds.back() ? bounds.size() : std::ranges::upper_bound(bounds, safe_end_) - bounds.begin();
      if (safe > 1) {
        cache_.append(text, bounds.first(safe));
      } else {
        const std::string_view word = text.substr(bounds[0], bounds[1] - bounds[0]);
        output_->keep_until(search(word, output_->extend(std::ssize(word))).end);
      }
      bounds = bounds.subspan(std::max<size_t>(safe, 2) - 1);
    }
  }

  bool is_worth_cutting(std::string_view word) const override { return is_phrase(word); }
  std::optional<Result> encode_now(std::string_view word, TokenId* out) override { return search(word, out); }

  /// Brings the running score up to `end`.
  void catch_up(const TokenId* end) {
    const TokenId* ids = output_->ids().data();
    const TokenId* from = ids + scored_ids_;
    Score score = score_;
    for (const TokenId* id = end; model_.splits_at_spaces && id > from;) {
      if (model_.starts_with_space[*--id]) {
        from = id;
        score = 0;
      }
    }
    for (; from < end; ++from) score += model_.added_scores[*from];
    score_ = score;
    scored_ids_ = end - ids;
  }

  /// Returns the number of characters.
  size_t fill_lattice(std::string_view word) {
    // A fixed number for most words, which takes no branch.
    constexpr size_t kLeastNodes = WordCache::kLongestShortWord + 1;
    if (lattice_.size() <= word.size() + kLeastNodes) lattice_.resize(word.size() + kLeastNodes + 1);
    for (size_t at = 0; at <= word.size(); at += kLeastNodes) std::fill_n(&lattice_[at], kLeastNodes, Node{});
    lattice_[0].score = model_.splits_at_spaces && word[0] == ' ' ? 0 : score_;
    Node* const lattice = lattice_.data();
    const Score* const scores = &model_.scores[1];
    size_t characters = 0;
    size_t frontier = 0;
    for (size_t at = 0; at < word.size(); ++characters) {
      if (const Score base = lattice_[at].score;
          Unigram<Score>::kRebases && std::abs(base) > Unigram<Score>::kScoreLimit) {
        for (size_t reached = at; reached <= frontier; ++reached) lattice_[reached].score -= base;
      }
      const Score base = lattice_[at].score;
      const auto offer = [&](TokenId id, size_t size, Score step) {
        Node& node = lattice[at + size];
        const Score score = base + step;
        // Without a branch, which would be taken at random.
        const uint32_t wins = 0 - static_cast<uint32_t>(score > node.score);
        node.runner_up = std::max(node.runner_up, std::min(score, node.score));
        node.score = std::max(score, node.score);
        node.id ^= (node.id ^ id) & static_cast<TokenId>(wins);
        node.size ^= (node.size ^ size) & wins;
        frontier = std::max(frontier, at + size);
      };
      const size_t first_size = character_size(byte_at(word, at));
      bool is_known = false;
      model_.trie.walk(word.substr(at), [&](TokenId id, size_t size) {
        offer(id, size, scores[id]);
        is_known |= (size == first_size) & (id != Trie::kNoKey);
      });
      if (!is_known) offer(kNoToken, first_size, model_.unknown_score);
      at += first_size;
    }
    return characters;
  }

  Result search(std::string_view word, TokenId* out) {
    catch_up(out);
    // Two paths, of at most a step for each character, are each rounded now and again when the word recurs.
    const auto steps = static_cast<Score>(fill_lattice(word));
    const Score rounding_now = (std::abs(score_) + steps * model_.largest_step) * std::numeric_limits<Score>::epsilon();
    const Score clear_lead = 2 * steps * (rounding_now + Unigram<Score>::kRounding);
    bool is_clear = true;
    TokenId* end = out;
    for (size_t at = word.size(); at > 0; at -= lattice_[at].size) {
      const Node& node = lattice_[at];
      // Hugging Face can also reach the unknown id by its spelling, for a score that `catch_up` would mistake.
      is_clear &= node.score - node.runner_up > clear_lead && node.id != model_.fallback.unknown_id;
      if (node.id == kNoToken) {
        TokenId* start = std::exchange(end, model_.fallback.write(word.substr(at - node.size, node.size), end));
        std::reverse(start, end);
      } else {
        *end++ = node.id;
      }
    }
    std::reverse(out, end);
    score_ = lattice_[word.size()].score;
    scored_ids_ = end - output_->ids().data();
    return {.end = end, .is_worth_keeping = is_clear};
  }

  const Unigram<Score>& model_;
  WordCache cache_;
  std::vector<Node> lattice_;
  TokenRows* output_ = nullptr;
  /// The running score after the output's first `scored_ids_` ids.
  Score score_ = 0;
  size_t scored_ids_ = 0;
  /// Up to this byte of the text, no path's score can pass the limit.
  double safe_end_ = 0;
};

template <class Score>
std::unique_ptr<Model::Encoder> Unigram<Score>::make_encoder() const {
  return std::make_unique<UnigramEncoder<Score>>(*this);
}

}  // namespace

std::unique_ptr<const Model> make_unigram(const UnigramDefinition& definition) {
  if (definition.arithmetic == UnigramDefinition::Arithmetic::HuggingFace)
    return std::make_unique<Unigram<double>>(definition);
  return std::make_unique<Unigram<float>>(definition);
}

}  // namespace headrace
