#include "headrace/token/packer.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "headrace/base/random.h"

namespace headrace {
namespace {

/// Rows by how much space they have left.
class SpaceIndex {
 public:
  explicit SpaceIndex(int32_t row_length) : heads_(row_length + 1, kNone), occupied_(row_length / 64 + 1) {}

  void add(uint32_t row, int32_t space) {
    if (row >= nexts_.size()) nexts_.resize(row + 1);
    nexts_[row] = std::exchange(heads_[space], row);
    occupied_[space / 64] |= uint64_t{1} << (space % 64);
  }

  /// Removes the row with the least space that is enough.
  std::optional<uint32_t> take(int32_t size) {
    size_t word = size / 64;
    uint64_t bits = occupied_[word] & (~uint64_t{0} << (size % 64));
    while (bits == 0) {
      if (++word == occupied_.size()) return std::nullopt;
      bits = occupied_[word];
    }
    const size_t space = word * 64 + std::countr_zero(bits);
    const uint32_t row = heads_[space];
    heads_[space] = nexts_[row];
    if (heads_[space] == kNone) occupied_[word] &= ~(uint64_t{1} << (space % 64));
    return row;
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  std::vector<uint32_t> heads_;
  std::vector<uint32_t> nexts_;
  std::vector<uint64_t> occupied_;
};

}  // namespace

int64_t Packer::add(std::span<const TokenId> ids) {
  int64_t taken = 0;
  while (taken < std::ssize(ids)) {
    auto size = static_cast<int32_t>(std::min<int64_t>(std::ssize(ids) - taken, row_length_));
    const std::optional<uint32_t> row = place(size);
    if (!row) break;
    if (*row != kNoRow) spaces_[*row] -= size;
    pieces_.push_back({ids.data() + taken, size, taken + size < std::ssize(ids)});
    piece_rows_.push_back(*row);
    taken += size;
    tokens_ += size;
  }
  return taken;
}

std::optional<uint32_t> Packer::place(int32_t& size) {
  if (method_ == Packing::BestFit) {
    // A little is left for what does not fit exactly, which would otherwise open a row of its own.
    return pieces_.empty() || size <= room() - row_length_ / 4 ? std::optional(kNoRow) : std::nullopt;
  }
  if (method_ == Packing::FirstFit) {
    const auto found = std::ranges::find_if(spaces_, [&](int32_t space) { return space >= size; });
    if (found != spaces_.end()) return found - spaces_.begin();
  }
  if (method_ == Packing::Concatenate && !spaces_.empty() && spaces_.back() > 0) {
    size = std::min(size, spaces_.back());
    return spaces_.size() - 1;
  }
  return std::ssize(spaces_) < group_rows_ ? std::optional(open_row()) : std::nullopt;
}

uint32_t Packer::open_row() {
  spaces_.push_back(row_length_);
  return spaces_.size() - 1;
}

void Packer::fit_decreasing() {
  std::vector<uint64_t> turns(pieces_.size());
  for (size_t i = 0; i < turns.size(); ++i) turns[i] = static_cast<uint64_t>(row_length_ - pieces_[i].size) << 32 | i;
  std::ranges::sort(turns);
  SpaceIndex index(row_length_);
  for (const uint64_t turn : turns) {
    const auto piece = static_cast<uint32_t>(turn);
    const std::optional<uint32_t> fitting = index.take(pieces_[piece].size);
    const uint32_t row = piece_rows_[piece] = fitting ? *fitting : open_row();
    spaces_[row] -= pieces_[piece].size;
    if (spaces_[row] > 0) index.add(row, spaces_[row]);
  }
}

PackedRows Packer::finish(std::optional<uint64_t> shuffle_key) {
  if (method_ == Packing::BestFit) fit_decreasing();
  std::vector<uint32_t> places(spaces_.size(), kNoRow);
  uint32_t rows = 0;
  for (const uint32_t row : piece_rows_) {
    if (places[row] == kNoRow) places[row] = rows++;
  }
  if (shuffle_key) Random{*shuffle_key}.shuffle(std::span(places));

  PackedRows packed{std::vector<DocumentPart>(pieces_.size()), std::vector<uint32_t>(rows + 1)};
  for (const uint32_t row : piece_rows_) ++packed.starts[places[row]];
  std::partial_sum(packed.starts.begin(), packed.starts.end(), packed.starts.begin());
  for (size_t i = pieces_.size(); i-- > 0;) packed.segments[--packed.starts[places[piece_rows_[i]]]] = pieces_[i];

  tokens_ = 0;
  pieces_.clear();
  piece_rows_.clear();
  spaces_.clear();
  return packed;
}

int64_t choose_group_rows(int32_t row_length, int64_t packers) {
  const int64_t tokens = std::clamp((int64_t{1} << 25) / packers, int64_t{1} << 19, int64_t{1} << 21);
  return std::clamp<int64_t>(tokens / row_length, 128, 16384);
}

}  // namespace headrace
