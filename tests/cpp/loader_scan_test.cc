// Packing, and loaders of unknown length on several threads, above all for the sanitizers.
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <numeric>

#include "fixtures.h"
#include "headrace/base/error.h"
#include "headrace/base/random.h"
#include "headrace/format/registry.h"
#include "headrace/io/local_storage.h"
#include "headrace/loader/loader.h"
#include "headrace/token/layouts.h"
#include "watch_and_close.h"

namespace headrace {
namespace {

constexpr int32_t kRowLength = 24;

/// Bytes for ids.
class ByteTokenizer final : public Tokenizer {
 public:
  ByteTokenizer() : Tokenizer({.vocabulary_size = 257}) {}

  std::unique_ptr<TextEncoder> make_encoder() const override { return std::make_unique<Encoder>(); }

 private:
  class Encoder final : public TextEncoder {
    void encode_valid(std::span<const std::string_view> texts, Framing framing, TokenRows& output) override {
      for (const std::string_view text : texts) {
        std::ranges::copy(as_bytes(text), output.extend(std::ssize(text)));
        output.append(framing.eos);
        output.end_row();
      }
    }
  };
};

class ScanningLoader : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(folder_);
    for (int file = 0; file < 5; ++file) {
      std::ofstream out(folder_ / concat(file, ".txt"));
      for (int line = 0; line < 300; ++line) out << file << ':' << line << std::string(line * 7 % 61, 'x') << '\n';
    }
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  Dataset open() const { return Dataset::open({folder_}, {.format = "text"}, local_storage(), all_formats()); }

  static LoaderSettings settings(int threads, bool packs) {
    LoaderSettings chosen{.batch_size = 12, .shuffle = Shuffle::Rows, .lanes = 3, .epochs = 2, .threads = threads};
    if (packs) {
      chosen.pack = PackSettings{
          .tokenizer = std::make_shared<ByteTokenizer>(), .framing = {.eos = 256}, .row_length = kRowLength};
    }
    return chosen;
  }

  static RowTexts read(Loader& loader, int64_t most = INT64_MAX) {
    RowTexts rows;
    const Loader::Iteration iteration = loader.start();
    for (std::optional<Batch> batch; most-- > 0 && (batch = loader.next(iteration));) {
      const Array real = batch->column(0).slice(0, batch->real_rows);
      std::ranges::copy(spell_rows(batch->schema->fields[0], real), std::back_inserter(rows));
    }
    return rows;
  }

 private:
  std::filesystem::path folder_ = std::filesystem::path(testing::TempDir()) / concat("scanning-", getpid());
};

TEST_F(ScanningLoader, ResumesExactlyOnOtherThreads) {
  for (const bool packs : {false, true}) {
    Loader uninterrupted(open(), settings(1, packs));
    const RowTexts expected = read(uninterrupted);
    EXPECT_GE(expected.size(), 3000U);

    Loader first(open(), settings(4, packs));
    RowTexts rows = read(first, 57);
    Loader second(open(), settings(3, packs));
    EXPECT_GT(second.length(), 57);
    second.load_state(std::array{first.save_state()});
    std::ranges::copy(read(second), std::back_inserter(rows));
    EXPECT_TRUE(rows == expected) << packs;
  }
}

TEST_F(ScanningLoader, AnotherThreadMayWatchAndClose) {
  for (int round = 0; round < 6; ++round) {
    LoaderSettings endless = settings(3, round % 2 == 0);
    endless.epochs = std::nullopt;
    Loader loader({{.dataset = open(), .weight = {.proportion = 1}}, {.dataset = open(), .weight = {.proportion = 2}}},
                  endless);
    expect_closing_to_stop(loader, 20 * round);
  }
}

std::vector<PackedRows> pack_all(Packing method, std::span<const TokenId> ids, Random& random) {
  Packer packer(method, kRowLength, 1 + static_cast<int64_t>(random.below(40)));
  std::vector<PackedRows> groups;
  while (!ids.empty()) {
    std::span<const TokenId> document = ids.first(std::min<size_t>(random.below(3 * uint64_t{kRowLength}), ids.size()));
    ids = ids.subspan(document.size());
    while (!(document = document.subspan(packer.add(document))).empty()) groups.push_back(packer.finish(random.next()));
  }
  groups.push_back(packer.finish(std::nullopt));
  return groups;
}

TEST(Packing, EveryMethodAndLayoutKeepsEveryToken) {
  std::vector<TokenId> ids(5000);
  std::iota(ids.begin(), ids.end(), 1);
  BufferPool pool;
  for (uint8_t round = 0; round < 16; ++round) {
    Random random{round};
    const PackSettings settings{.row_length = kRowLength, .layout = static_cast<PackLayout>(round / 4)};
    const std::vector<PackedRows> groups = pack_all(static_cast<Packing>(round % 4), ids, random);
    std::vector<PackedRow> rows(1);
    for (const PackedRows& group : groups) {
      for (int64_t row = 0; row < group.rows(); ++row) rows.push_back(group.row(row));
    }
    const Array tokens = lay_out(settings, rows, pool)[0].children[0];
    std::vector<TokenId> seen;
    for (int64_t i = 0; i < tokens.length; ++i) {
      if (const int64_t id = tokens.integer_at(tokens.values, i)) seen.push_back(static_cast<TokenId>(id));
    }
    std::ranges::sort(seen);
    EXPECT_EQ(seen, ids) << int{round};
  }
}

}  // namespace
}  // namespace headrace
