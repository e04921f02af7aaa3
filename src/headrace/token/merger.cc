#include "headrace/token/merger.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

namespace headrace {
namespace {

/// With a guard at each end, they fill a 64-bit mask.
constexpr size_t kFewSymbols = 62;
/// It merges with nothing.
constexpr TokenId kGuard = kIdLimit;

}  // namespace

TokenId* Merger::merge(std::span<TokenId> symbols) {
  if (symbols.size() < 2) return symbols.data() + symbols.size();
  return symbols.size() <= kFewSymbols ? merge_few(symbols) : merge_in_windows(symbols);
}

TokenId* Merger::merge_few(std::span<TokenId> symbols) const {
  // A candidate is a rank above a place.
  constexpr int kPlaceBits = 6;
  constexpr uint32_t kNoCandidate = uint32_t{kIdLimit} << kPlaceBits;
  const size_t count = symbols.size();
  std::array<TokenId, kFewSymbols + 2> tokens;
  std::array<TokenId, kFewSymbols + 2> merged;
  std::array<uint32_t, kFewSymbols + 2> candidates;
  const auto look_up = [&](uint32_t left, uint32_t right) {
    const uint64_t found = table_.find(tokens[left], tokens[right]);
    merged[left] = static_cast<TokenId>(found & kIdLimit);
    return static_cast<uint32_t>(found >> kIdBits << kPlaceBits) | left;
  };

  tokens[0] = tokens[count + 1] = kGuard;
  tokens[1] = symbols[0];
  candidates[count] = kNoCandidate;
  uint32_t best = kNoCandidate;
  for (uint32_t at = 1; at < count; ++at) {
    tokens[at + 1] = symbols[at];
    candidates[at] = look_up(at, at + 1);
    best = std::min(best, candidates[at]);
  }

  uint64_t starts = UINT64_MAX >> (kFewSymbols - count);
  while (best < kNoCandidate) {
    const uint32_t at = best % (1 << kPlaceBits);
    const uint64_t later = starts & ~uint64_t{1} << at;
    const uint32_t absorbed = std::countr_zero(later);
    const uint32_t after = std::countr_zero(later & (later - 1));
    const uint32_t before = std::bit_width(starts & ((uint64_t{1} << at) - 1)) - 1;
    starts ^= uint64_t{1} << absorbed;
    tokens[at] = merged[at];
    const uint32_t with_before = look_up(before, at);
    const uint32_t with_after = look_up(at, after);
    // The search of the rest does not wait for those two, which often miss the cache.
    candidates[before] = candidates[at] = candidates[absorbed] = kNoCandidate;
    best = kNoCandidate;
    for (uint32_t other = 1; other < count; ++other) {
      best = std::min(best, candidates[other]);
      // Vector loads would stall on the stores above.
      asm("" : "+r"(best));
    }
    best = std::min({best, with_before, with_after});
    candidates[before] = with_before;
    candidates[at] = with_after;
  }

  TokenId* out = symbols.data();
  for (starts &= starts - 1; !std::has_single_bit(starts); starts &= starts - 1)
    *out++ = tokens[std::countr_zero(starts)];
  return out;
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
