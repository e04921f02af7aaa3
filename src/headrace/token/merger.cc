#include "headrace/token/merger.h"

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <utility>

namespace headrace {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// It merges with nothing.
constexpr TokenId kGuard = kIdLimit;

/// A word of few enough symbols that the best merge is quickest found by looking at them all.
class ShortWord {
 public:
  /// With a guard at each end, they fill the places.
  static constexpr size_t kMostSymbols = 62;

  void start(std::span<TokenId>& symbols, const MergeTable& table) {
    symbols_ = &symbols;
    const size_t count = symbols.size();
    size_t group = 0;
    do {
      std::fill_n(&candidates_[group], kGroup, std::bit_cast<float>(kNoCandidate));
    } while ((group += kGroup) <= count);
    groups_end_ = group;
    tokens_[0] = tokens_[count + 1] = kGuard;
    next_ = kFollowing;
    previous_ = kPreceding;
    tokens_[1] = symbols[0];
    for (uint32_t at = 1; at < count; ++at) {
      tokens_[at + 1] = symbols[at];
      note(at, table.find(symbols[at - 1], symbols[at]));
    }
  }

  /// False if nothing is left to merge.
  bool find_best() {
    const uint32_t best = best_candidate();
    changed_ = best % kPlaces;
    return best < kNoCandidate;
  }

  /// `finish_lookups` must follow.
  void merge_best(const MergeTable& table) {
    const uint32_t at = changed_;
    const uint32_t absorbed = next_[at];
    const uint32_t after = next_[absorbed];
    const TokenId token = merged_[at];
    with_previous_ = table.start_lookup(tokens_[previous_[at]], token);
    with_next_ = table.start_lookup(token, tokens_[after]);
    next_[at] = after;
    previous_[after] = at;
    tokens_[at] = token;
    candidates_[absorbed] = std::bit_cast<float>(kNoCandidate);
  }

  void finish_lookups() {
    note(previous_[changed_], with_previous_.result());
    note(changed_, with_next_.result());
  }

  void finish() const {
    size_t count = 0;
    for (uint32_t at = 1; at <= symbols_->size(); at = next_[at]) (*symbols_)[count++] = tokens_[at];
    *symbols_ = symbols_->first(count);
  }

 private:
  static constexpr uint32_t kPlaces = 64;
  static constexpr size_t kGroup = 16;
  /// A candidate is a rank above a place. This bit makes it a normal float, whose minimum every CPU has in vectors.
  static constexpr uint32_t kFloatBit = 1 << 30;
  static constexpr uint32_t kNoCandidate = kFloatBit | kIdLimit * kPlaces;

  using Links = std::array<uint8_t, kPlaces>;
  static constexpr auto kLinksBy = [](int distance) {
    Links links{};
    for (uint32_t at = 0; at < kPlaces; ++at) links[at] = at + distance;
    return links;
  };
  static constexpr Links kFollowing = kLinksBy(1);
  static constexpr Links kPreceding = kLinksBy(-1);

  void note(uint32_t left, uint64_t found) {
    merged_[left] = static_cast<TokenId>(found & kIdLimit);
    candidates_[left] = std::bit_cast<float>(kFloatBit | static_cast<uint32_t>(found >> kIdBits) * kPlaces | left);
  }

  uint32_t best_candidate() const {
    const hn::Full128<float> lanes;
    const auto four = [&](size_t at) { return hn::LoadU(lanes, &candidates_[at]); };
    const auto least_of_group = [&](size_t at) {
      return hn::Min(hn::Min(four(at), four(at + 4)), hn::Min(four(at + 8), four(at + 12)));
    };
    auto least = least_of_group(0);
    for (size_t at = kGroup; at < groups_end_; at += kGroup) least = hn::Min(least, least_of_group(at));
    return std::bit_cast<uint32_t>(hn::ReduceMin(lanes, least));
  }

  std::array<float, kPlaces> candidates_;
  std::array<TokenId, kPlaces> tokens_;
  std::array<TokenId, kPlaces> merged_;
  Links next_;
  Links previous_;
  std::span<TokenId>* symbols_;
  size_t groups_end_;
  uint32_t changed_;
  MergeTable::Lookup with_previous_;
  MergeTable::Lookup with_next_;
};

}  // namespace

void Merger::merge(std::span<std::span<TokenId>> words) {
  constexpr size_t kAtOnce = 32;
  std::array<ShortWord, kAtOnce> started;
  std::array<ShortWord*, kAtOnce> active;
  while (!words.empty()) {
    size_t count = 0;
    for (; !words.empty() && count < kAtOnce; words = words.subspan(1)) {
      std::span<TokenId>& word = words.front();
      if (word.size() > ShortWord::kMostSymbols) {
        word = {word.data(), merge_in_windows(word)};
      } else if (word.size() > 1) {
        started[count].start(word, table_);
        active[count] = &started[count];
        ++count;
      }
    }
    for (size_t left = count; left > 0;) {
      // Each stage is a loop of its own, and the first has no branch, so that no word waits for another.
      for (ShortWord* word : std::span(active).first(std::exchange(left, 0))) {
        active[left] = word;
        left += static_cast<size_t>(word->find_best());
      }
      for (ShortWord* word : std::span(active).first(left)) word->merge_best(table_);
      for (ShortWord* word : std::span(active).first(left)) word->finish_lookups();
    }
    for (const ShortWord& word : std::span(started).first(count)) word.finish();
  }
}

// A list of tokens is what merging gives if and only if each two neighbours are what merging gives for them alone.
// So a window may start at one of the last tokens so far, and if it gives that token again, the two lists join there.
// If not, it starts further back.
TokenId* Merger::merge_in_windows(std::span<TokenId> symbols) {
  constexpr size_t kStep = 2048;
  constexpr size_t kFirstOverlap = 4;
  struct Token {
    TokenId id;
    uint32_t start;
  };
  std::vector<Token> done;
  for (size_t end = 0; end < symbols.size();) {
    end = std::min(end + kStep, symbols.size());
    size_t kept = 0;
    uint32_t start = 0;
    for (size_t overlap = kFirstOverlap;; overlap *= 2) {
      kept = done.size() - std::min(overlap, done.size());
      start = kept == 0 ? 0 : done[kept].start;
      merge_window(symbols.subspan(start, end - start));
      if (kept == 0 || tokens_[0] == done[kept].id) break;
    }
    done.resize(kept);
    for (uint32_t at = 0; at < window_.size(); at = next_[at]) done.push_back({tokens_[at], start + at});
  }
  return std::ranges::transform(done, symbols.data(), &Token::id).out;
}

void Merger::merge_window(std::span<const TokenId> symbols) {
  // A long run of one character gives the same window again and again.
  if (std::ranges::equal(symbols, window_)) return;
  const auto count = static_cast<uint32_t>(symbols.size());
  window_.clear();
  heap_.clear();
  tokens_.assign(symbols.begin(), symbols.end());
  tokens_.push_back(kGuard);
  next_.resize(count);
  previous_.resize(count + 1);
  const auto look_up = [&](uint32_t at) { return table_.find(tokens_[at], tokens_[next_[at]]); };
  const auto propose = [&](uint32_t at) {
    const uint64_t found = look_up(at);
    if (found == MergeTable::kNoMerge) return;
    heap_.push_back(found >> kIdBits << 32 | at);
    std::ranges::push_heap(heap_, std::greater());
  };
  for (uint32_t at = 0; at < count; ++at) {
    next_[at] = at + 1;
    previous_[at + 1] = at;
    propose(at);
  }
  while (!heap_.empty()) {
    std::ranges::pop_heap(heap_, std::greater());
    const uint64_t rank = heap_.back() >> 32;
    const auto at = static_cast<uint32_t>(heap_.back());
    heap_.pop_back();
    const uint64_t found = look_up(at);
    if (found >> kIdBits != rank) continue;
    tokens_[at] = static_cast<TokenId>(found & kIdLimit);
    tokens_[next_[at]] = kGuard;
    next_[at] = next_[next_[at]];
    previous_[next_[at]] = at;
    if (at > 0) propose(previous_[at]);
    propose(at);
  }
  window_.assign(symbols.begin(), symbols.end());
}

}  // namespace headrace
