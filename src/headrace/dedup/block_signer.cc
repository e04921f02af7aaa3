#include "headrace/dedup/block_signer.h"

#include <algorithm>
#include <numeric>

#include "headrace/base/error.h"
#include "headrace/base/hash.h"

namespace headrace::dedup {
namespace {

constexpr size_t kMostBlockBytes = 32 * kMiB;
constexpr size_t kMostRows = size_t{1} << 20;
constexpr size_t kMostSignatures = size_t{1} << 17;
/// The table is at most half full, and the bits that choose a slot are enough for its number.
constexpr uint32_t kSlotMask = 2 * kMostSignatures - 1;

size_t signature_bytes(const SignatureSettings& settings) {
  return settings.band_count() * sizeof(uint64_t) + settings.sketch_bytes() + sizeof(Holder);
}

bool has_text(const Array& texts, int64_t row) { return texts.shape.layout != Layout::Null && texts.is_valid(row); }

}  // namespace

BlockSigner::BlockSigner(const SignatureSettings& settings, bool prefers_longest, ByteSink& sink)
    : signer_(settings),
      prefers_longest_(prefers_longest),
      sketch_bytes_(settings.sketch_bytes()),
      most_signatures_(std::min(kMostSignatures, kMostBlockBytes / signature_bytes(settings))),
      sink_(sink),
      keys_(settings.band_count()),
      table_(kSlotMask + 1) {
  for (std::vector<uint64_t>& band : keys_) band.reserve(most_signatures_);
  sketches_.reserve(most_signatures_ * sketch_bytes_);
  holders_.reserve(most_signatures_);
}

void BlockSigner::add(const Array& texts, std::span<const bool> is_selected, std::span<const uint64_t> ranks) {
  for (int64_t row = 0; row < texts.length; ++row) {
    if (!is_selected.empty() && !is_selected[row]) {
      add_row(kFilteredOut);
    } else if (!has_text(texts, row)) {
      add_row(kNoText);
    } else {
      const Bytes text = texts.bytes_at(row);
      const uint64_t own_rank = prefers_longest_ ? ~uint64_t{text.size()} : 0;
      add_row(add_signature(signer_.sign(text), ranks.empty() ? own_rank : ranks[row]));
    }
  }
}

void BlockSigner::add_signed(const Array& signatures) {
  std::vector<uint64_t> keys(keys_.size());
  const size_t key_bytes = bytes_of(keys).size();
  const size_t width = key_bytes + sketch_bytes_;
  if (signatures.shape != Shape{Layout::Fixed, static_cast<int32_t>(width)}) corrupt("it does not hold signatures");
  for (int64_t row = 0; row < signatures.length; ++row) {
    const uint8_t* signature = signatures.values.data() + (signatures.offset + row) * width;
    std::memcpy(keys.data(), signature, key_bytes);
    add_row(signatures.is_valid(row) ? add_signature({keys, {signature + key_bytes, sketch_bytes_}}, 0) : kNoText);
  }
}

void BlockSigner::add_row(uint32_t number) {
  numbers_.push_back(number);
  if (holders_.size() == most_signatures_ || numbers_.size() == kMostRows) write_block();
}

uint32_t BlockSigner::add_signature(const Signature& signature, uint64_t rank) {
  const auto row = static_cast<uint32_t>(numbers_.size());
  const auto hash = static_cast<uint32_t>(std::reduce(signature.keys.begin(), signature.keys.end()));
  const uint32_t tag = hash & ~kSlotMask;
  uint32_t slot = hash & kSlotMask;
  for (; table_[slot] != 0; slot = (slot + 1) & kSlotMask) {
    const uint32_t number = (table_[slot] & kSlotMask) - 1;
    if ((table_[slot] & ~kSlotMask) != tag || !is_twin(number, signature)) continue;
    Holder& holder = holders_[number];
    if (rank < holder.rank) holder = {rank, row, holder.twins};
    ++holder.twins;
    return number;
  }
  const auto number = static_cast<uint32_t>(holders_.size());
  table_[slot] = tag | (number + 1);
  holders_.push_back({rank, row, 1});
  for (size_t band = 0; band < keys_.size(); ++band) keys_[band].push_back(signature.keys[band]);
  sketches_.insert(sketches_.end(), signature.sketch.begin(), signature.sketch.end());
  return number;
}

bool BlockSigner::is_twin(uint32_t number, const Signature& signature) const {
  for (size_t band = 0; band < keys_.size(); ++band) {
    if (keys_[band][number] != signature.keys[band]) return false;
  }
  return std::memcmp(&sketches_[number * sketch_bytes_], signature.sketch.data(), sketch_bytes_) == 0;
}

void BlockSigner::write_block() {
  blocks_.push_back({sink_.size(), std::ssize(numbers_), std::ssize(holders_)});
  for (std::vector<uint64_t>& band : keys_) {
    sink_.write(bytes_of(band));
    band.clear();
  }
  for (const Bytes part : {bytes_of(sketches_), bytes_of(holders_), bytes_of(numbers_)}) sink_.write(part);
  sketches_.clear();
  holders_.clear();
  numbers_.clear();
  std::ranges::fill(table_, 0);
}

std::vector<SignedBlock> BlockSigner::finish() {
  if (!numbers_.empty()) write_block();
  return blocks_;
}

uint64_t digest_texts(const Array& texts, uint64_t digest) {
  for (int64_t row = 0; row < texts.length; ++row) {
    digest = hash_combine(digest, has_text(texts, row) ? hash_bytes(texts.bytes_at(row)) : 0);
  }
  return digest;
}

Verdicts judge_block(int64_t first_row, Bytes holders, Bytes numbers, Bytes removals) {
  const size_t rows = numbers.size() / sizeof(uint32_t);
  Verdicts verdicts{std::vector(rows, Verdicts::kKept), std::vector(rows, 0.0F)};
  for_each_entry<Removal>(removals, [&](const Removal& removal) {
    verdicts.keepers.at(removal.row - first_row) = static_cast<int64_t>(removal.keeper);
    verdicts.similarities[removal.row - first_row] = static_cast<float>(removal.similarity);
  });
  for (size_t row = 0; row < rows; ++row) {
    const auto number = entry_at<uint32_t>(numbers, row);
    if (number == kFilteredOut) verdicts.keepers[row] = Verdicts::kDropped;
    if (number == kFilteredOut || number == kNoText) continue;
    const uint32_t holder = entry_at<Holder>(holders, number).row;
    if (holder == row) continue;
    const bool is_holder_kept = verdicts.keepers[holder] == Verdicts::kKept;
    verdicts.keepers[row] = is_holder_kept ? first_row + holder : verdicts.keepers[holder];
    verdicts.similarities[row] = is_holder_kept ? 1 : verdicts.similarities[holder];
  }
  return verdicts;
}

IndexRows index_rows(const SignatureSettings& settings, Bytes signatures, Bytes numbers) {
  const size_t bands = settings.band_count();
  const size_t sketch_bytes = settings.sketch_bytes();
  const size_t key_bytes = bands * sizeof(uint64_t);
  const size_t width = key_bytes + sketch_bytes;
  const size_t count = signatures.size() / width;
  const size_t rows = numbers.size() / sizeof(uint32_t);
  IndexRows index{std::vector<uint8_t>((rows + 7) / 8), std::vector<uint8_t>(rows * width)};
  for (size_t row = 0; row < rows; ++row) {
    const size_t number = entry_at<uint32_t>(numbers, row);
    if (number >= count) continue;
    index.validity[row / 8] |= 1U << (row % 8);
    uint8_t* out = &index.values[row * width];
    for (size_t band = 0; band < bands; ++band) {
      std::memcpy(out + band * sizeof(uint64_t), &signatures[(band * count + number) * sizeof(uint64_t)],
                  sizeof(uint64_t));
    }
    std::memcpy(out + key_bytes, &signatures[count * key_bytes + number * sketch_bytes], sketch_bytes);
  }
  return index;
}

}  // namespace headrace::dedup
