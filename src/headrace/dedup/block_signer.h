#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "headrace/base/byte_sink.h"
#include "headrace/column/array.h"
#include "headrace/dedup/entries.h"
#include "headrace/dedup/signer.h"

namespace headrace::dedup {

/// The signatures of a run of rows. Each later stage reads its part in one request:
///
///   the keys of band 0 | of band 1 | ... | sketches | Holders | for each row, the number of its signature (32 bits)
struct SignedBlock {
  int64_t offset = 0;
  int64_t rows = 0;
  int64_t signatures = 0;
};

/// Signs rows, and writes them in blocks of bounded size. For one thread at a time.
class BlockSigner {
 public:
  /// Without ranks, the first of two twins is the better, or with `prefers_longest` the longer.
  BlockSigner(const SignatureSettings& settings, bool prefers_longest, ByteSink& sink);

  /// `texts` is a Binary or Null array. Each span is empty, or has a value for each row.
  void add(const Array& texts, std::span<const bool> is_selected, std::span<const uint64_t> ranks);
  /// Takes rows of an index: null, or a signature's keys and then its sketch.
  void add_signed(const Array& signatures);
  std::vector<SignedBlock> finish();

 private:
  void add_row(uint32_t number);
  uint32_t add_signature(const Signature& signature, uint64_t rank);
  bool is_twin(uint32_t number, const Signature& signature) const;
  void write_block();

  Signer signer_;
  bool prefers_longest_;
  size_t sketch_bytes_;
  size_t most_signatures_;
  ByteSink& sink_;
  std::vector<SignedBlock> blocks_;

  std::vector<std::vector<uint64_t>> keys_;
  std::vector<uint8_t> sketches_;
  std::vector<Holder> holders_;
  std::vector<uint32_t> numbers_;
  /// Finds twins. A slot has some bits of a hash of the keys above the number of its signature, plus one.
  std::vector<uint32_t> table_;
};

/// Folds a Binary or Null array into a hash, by which a later pass knows that it reads the same.
uint64_t digest_texts(const Array& texts, uint64_t digest);

/// What becomes of each row of a block.
struct Verdicts {
  static constexpr int64_t kKept = -1;
  static constexpr int64_t kDropped = -2;

  /// The row that it duplicates, or one of the above.
  std::vector<int64_t> keepers;
  std::vector<float> similarities;
};

/// Twins share the fate of their holder, or are removed in its favour. `removals` are those of the block's holders.
Verdicts judge_block(int64_t first_row, Bytes holders, Bytes numbers, Bytes removals);

/// Rows as `BlockSigner::add_signed` takes them: the buffers of an Arrow array.
struct IndexRows {
  std::vector<uint8_t> validity;
  std::vector<uint8_t> values;
};

/// `signatures` are a block's keys and sketches, and `numbers` those of any of its rows.
IndexRows index_rows(const SignatureSettings& settings, Bytes signatures, Bytes numbers);

}  // namespace headrace::dedup
