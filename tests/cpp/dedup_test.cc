#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <vector>

#include "each_vector_target.h"
#include "headrace/dedup/components.h"
#include "headrace/dedup/confirmer.h"
#include "headrace/dedup/key_matcher.h"
#include "headrace/dedup/signer.h"
#include "random_bytes.h"

namespace headrace::dedup {
namespace {

class MemorySpill final : public Spill {
 public:
  int64_t size() const override { return std::ssize(bytes_); }
  void write_pieces(std::span<const Bytes> pieces) override {
    for (const Bytes piece : pieces) bytes_.insert(bytes_.end(), piece.begin(), piece.end());
  }
  void take(ByteRange range, uint8_t* into) override {
    std::ranges::copy(at(range), into);
    std::fill_n(bytes_.begin() + range.offset, range.size, 0xee);
  }
  Bytes at(ByteRange range) const { return Bytes(bytes_).subspan(range.offset, range.size); }

 private:
  std::vector<uint8_t> bytes_;
};

std::string words_of(std::string_view text, const Folds& folds = {}) {
  Normalizer normalizer(folds);
  std::string words;
  for (const uint8_t byte : normalizer.normalize(as_bytes(text)).text) {
    if (byte != 0 || (!words.empty() && words.back() != '|')) words += byte != 0 ? static_cast<char>(byte) : '|';
  }
  return words.ends_with('|') ? words.substr(0, words.size() - 1) : words;
}

TEST(Normalizer, SplitsEveryScript) {
  on_each_vector_target([] {
    EXPECT_EQ(words_of("  Hello,\tWORLD! 3.14"), "hello|world|3|14");
    EXPECT_EQ(words_of("Straße ΟΔΟΣ Привет"), "strasse|οδοσ|привет");
    EXPECT_EQ(words_of("漢字とabcカ。"), "漢|字|と|abc|カ");
    EXPECT_EQ(words_of("น้ำดี"), "น้|ำ|ดี");
    EXPECT_EQ(words_of("co\u00adop caf\u00e9 \u304c"), words_of("coop cafe\u0301 \u304b\u3099"));
    EXPECT_EQ(words_of("a\xff\xe2\x82"), "a\xff\xe2\x82");
    EXPECT_EQ(words_of("Hi, You", {.letter_case = false, .punctuation = false}), "Hi,|You");
    EXPECT_EQ(words_of("É 12.50+x7 ४२. 1.2.3", {.symbols = true, .digits = true, .marks = true}), "e|0|x0|0|0|0");
  });
}

TEST(Signer, GivesEveryTargetTheSameSignatures) {
  const std::vector<std::string> pieces{"a", "Word", " ", " ", ", ", "é", "漢", "+", "\xc3", std::string(70, 'x')};
  Random random{1};
  std::vector<std::string> texts;
  for (const int64_t size : {0, 1, 3, 20, 63, 64, 200, 6000}) {
    std::string& text = texts.emplace_back();
    for (int64_t i = 0; i < size; ++i) text += pieces[random.below(pieces.size())];
  }
  std::set<uint64_t> hashes;
  on_each_vector_target([&] {
    uint64_t hash = 0;
    for (const SignatureSettings settings : {SignatureSettings{}, {.ngram = 2, .bands = 9, .rows = 5}}) {
      Signer signer(settings);
      for (const std::string& text : texts) {
        const Signature signature = signer.sign(as_bytes(text));
        hash = hash_bytes(signature.sketch, hash_bytes(bytes_of(signature.keys), hash));
      }
    }
    hashes.insert(hash);
  });
  // Stored indexes depend on this.
  EXPECT_EQ(hashes, std::set<uint64_t>{3555354001608130577U});
}

TEST(Kernels, HashWordsWhereverTheyLie) {
  Random random{2};
  std::vector<uint8_t> text;
  std::vector<uint64_t> expected;
  for (int i = 0; i < 3000; ++i) {
    std::vector<uint8_t> word(1 + random.below(random.below(20) == 0 ? 200 : 4), static_cast<uint8_t>('a' + i % 26));
    text.insert(text.end(), word.begin(), word.end());
    text.resize(text.size() + 1 + random.below(2));
    const size_t size = word.size();
    word.resize(size + kKernelSlack);
    ASSERT_EQ(hash_words({word.data(), size}, &expected.emplace_back()), 1U);
  }
  const size_t size = text.size();
  text.resize(size + kKernelSlack);
  on_each_vector_target([&] {
    std::vector<uint64_t> hashes(size);
    hashes.resize(hash_words({text.data(), size}, hashes.data()));
    EXPECT_EQ(hashes, expected);
  });
}

/// Of each id that is not alone.
std::map<uint64_t, uint64_t> label(const std::vector<Edge>& edges, uint64_t ids, int64_t memory) {
  MemorySpill spill;
  MemorySpill sink;
  Components components(ids, memory, spill);
  components.add_edges(bytes_of(edges));
  const std::vector<int64_t> starts = components.finish(sink, std::vector<uint64_t>{0, ids / 2});
  std::map<uint64_t, uint64_t> labels;
  for (const size_t half : {0, 1}) {
    for_each_entry<Edge>(sink.at({starts[half], starts[half + 1] - starts[half]}), [&](Edge edge) {
      EXPECT_EQ(edge.from >= ids / 2, half == 1);
      labels[edge.from] = edge.to;
    });
  }
  return labels;
}

std::map<uint64_t, uint64_t> label_naively(const std::vector<Edge>& edges) {
  std::map<uint64_t, uint64_t> labels;
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const Edge edge : edges) {
      uint64_t& from = labels.emplace(edge.from, edge.from).first->second;
      uint64_t& to = labels.emplace(edge.to, edge.to).first->second;
      has_changed |= from != to;
      from = to = std::min(from, to);
    }
  }
  return labels;
}

TEST(Components, DoNotDependOnMemory) {
  constexpr uint64_t kIds = 501;
  Random random{3};
  for (const size_t count : {0, 100, 260, 900}) {
    std::vector<Edge> edges(count);
    for (Edge& edge : edges) {
      edge.from = random.below(kIds);
      edge.to = (edge.from + 1 + random.below(kIds - 1)) % kIds;
    }
    const auto expected = label_naively(edges);
    for (const int64_t memory : {1, 100, 2000, 1 << 20}) EXPECT_EQ(label(edges, kIds, memory), expected);
  }
}

TEST(KeyMatcher, JoinsEqualKeysThroughAMerge) {
  constexpr size_t kParts = 3;
  Random random{4};
  std::vector<uint64_t> keys(20000);
  std::map<uint64_t, uint64_t> first_ids;
  std::vector<Edge> expected;
  for (uint64_t id = 0; id < keys.size(); ++id) {
    keys[id] = hash_combine(0, id % 30 == 0 ? 0 : random.below(200000));
    if (!first_ids.emplace(keys[id], id).second) expected.push_back({id, first_ids[keys[id]]});
  }
  for (const int64_t memory : {3000, 1 << 20}) {
    MemorySpill spill;
    MemorySpill sink;
    std::vector<Edge> edges;
    const auto finish = [&](KeyMatcher& matcher) {
      KeyMatcher::Output output = matcher.finish(sink);
      for_each_entry<Edge>(sink.at(output.edges), [&](Edge edge) { edges.push_back(edge); });
      return output.distinct;
    };
    std::multimap<size_t, ByteRange> sections;
    for (const size_t first : {0, 10000}) {
      KeyMatcher merger(100, kParts, memory, spill);
      merger.add_keys(bytes_of(std::span(keys).subspan(first, 10000)), first);
      for (const Section& section : finish(merger)) sections.emplace(section.bucket, section.range);
    }
    for (size_t part = 0; part < kParts; ++part) {
      KeyMatcher matcher(20000, 0, memory, spill);
      for (const auto& [bucket, range] : sections) {
        if (bucket == part) matcher.add_keyed_ids(sink.at(range));
      }
      finish(matcher);
    }
    EXPECT_EQ(edges.size(), expected.size());
    EXPECT_EQ(label(edges, keys.size(), kMiB), label(expected, keys.size(), kMiB));
  }
}

/// From each removed row to its keeper.
std::map<uint64_t, uint64_t> confirm(Bytes members, uint64_t first_own_row, int64_t memory) {
  MemorySpill spill;
  MemorySpill sink;
  Confirmer confirmer({.threshold = 0.7, .first_own_row = first_own_row}, 0, memory, spill);
  confirmer.add_members(members);
  RemovalRouter router({0}, memory, sink);
  confirmer.finish(router);
  std::map<uint64_t, uint64_t> keepers;
  for (const Section& section : router.finish()) {
    for_each_entry<Removal>(sink.at(section.range), [&](Removal removal) { keepers[removal.row] = removal.keeper; });
  }
  return keepers;
}

TEST(Confirmer, TakesAGiantComponentInAnyMemory) {
  constexpr size_t kSketchBytes = 112;
  constexpr uint64_t kReferences = 100;
  Random random{5};
  // Pages of one template, which fill the lists of its bands, and copies of them with more or fewer changes.
  const std::vector<uint8_t> common = random_bytes(random, kSketchBytes);
  std::vector<std::vector<uint8_t>> sketches;
  std::vector<uint8_t> members;
  for (uint64_t row = 0; row < 1500; ++row) {
    const bool is_copy = row > 0 && random.below(2) == 0;
    std::vector<uint8_t> sketch = is_copy ? sketches[random.below(row)] : common;
    for (uint64_t i = is_copy ? 15 * random.below(4) : 40; i > 0; --i)
      sketch[random.below(kSketchBytes)] = random.next();
    members.resize(members.size() + sizeof(Member));
    store(&members[members.size() - sizeof(Member)], Member{7, row < kReferences ? 0 : random.below(9), row, 1});
    members.insert(members.end(), sketch.begin(), sketch.end());
    sketches.push_back(sketch);
  }
  const std::map<uint64_t, uint64_t> keepers = confirm(members, kReferences, 64 * kMiB);
  EXPECT_EQ(confirm(members, kReferences, 20000), keepers);
  EXPECT_EQ(confirm(members, kReferences, 700000), keepers);

  EXPECT_GE(keepers.begin()->first, kReferences);
  std::set<std::vector<uint8_t>> kept(sketches.begin(), sketches.begin() + kReferences);
  for (uint64_t row = kReferences; row < sketches.size(); ++row) {
    if (const auto found = keepers.find(row); found == keepers.end()) {
      EXPECT_TRUE(kept.insert(sketches[row]).second);
    } else {
      EXPECT_FALSE(keepers.contains(found->second));
      EXPECT_GE(count_equal_bytes(sketches[row].data(), sketches[found->second].data(), kSketchBytes), 79);
    }
  }
}

}  // namespace
}  // namespace headrace::dedup
