#include "headrace/token/pieces.h"

#include <algorithm>
#include <bit>

#include "headrace/base/error.h"
#include "headrace/base/hash.h"
#include "headrace/text/search.h"
#include "headrace/text/spaces.h"

namespace headrace {
namespace {

uint32_t tag_of(uint64_t hash) { return static_cast<uint32_t>(hash >> 32) & ~uint32_t{kIdLimit}; }
TokenId id_in(uint32_t slot) { return static_cast<TokenId>(slot & kIdLimit) - 1; }

}  // namespace

std::string& piece_at(Pieces& pieces, int64_t id) {
  if (id < 0) corrupt("a token has the id ", id);
  if (id >= kIdLimit) fail(ErrorKind::Unsupported, "ids from ", kIdLimit, " up");
  if (id >= std::ssize(pieces)) pieces.resize(id + 1);
  return pieces[id];
}

PieceIndex::PieceIndex(std::span<const std::string> pieces)
    : pieces_(pieces), slots_(std::bit_ceil(3 * pieces.size() + 1)) {
  for (uint32_t id = 0; id < pieces.size(); ++id) {
    if (pieces[id].empty()) continue;
    const uint64_t hash = hash_bytes(as_bytes(pieces[id]));
    uint32_t& slot = slots_[slot_of(pieces[id], hash)];
    if (slot != 0) fail(ErrorKind::Unsupported, "two tokens with the same text, ", id_in(slot), " and ", id);
    slot = tag_of(hash) | (id + 1);
  }
}

size_t PieceIndex::slot_of(std::string_view text, uint64_t hash) const {
  for (size_t at = hash;; ++at) {
    at &= slots_.size() - 1;
    const uint32_t slot = slots_[at];
    if (slot == 0 || ((slot ^ tag_of(hash)) <= kIdLimit && pieces_[id_in(slot)] == text)) return at;
  }
}

TokenId PieceIndex::find(std::string_view text) const {
  return id_in(slots_[slot_of(text, hash_bytes(as_bytes(text)))]);
}

void PieceIndex::prefetch(std::string_view text) const {
  __builtin_prefetch(&slots_[hash_bytes(as_bytes(text)) & (slots_.size() - 1)]);
}

TokenId* Fallback::write(std::string_view character, TokenId* out) const {
  if (byte_ids.empty()) {
    *out++ = unknown_id;
  } else {
    for (const uint8_t byte : character) *out++ = byte_ids[byte];
  }
  return out;
}

void Fallback::fuse(TokenRows& output, size_t start) const {
  if (!byte_ids.empty() || !fuses_unknown) return;
  const std::span<TokenId> ids = output.ids().subspan(start);
  output.keep_until(ids.data() + drop_repeats(ids, unknown_id));
}

std::string byte_piece(int byte) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  return {'<', '0', 'x', kDigits[byte >> 4], kDigits[byte & 15], '>'};
}

void unmark_spaces(Pieces& pieces) {
  std::string spare;
  for (std::string& piece : pieces) {
    if (piece.find(' ') != std::string::npos) piece.clear();
    replace_space_marks(piece, spare);
  }
}

}  // namespace headrace
