// The file is a protocol buffer, the ModelProto of sentencepiece_model.proto.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "headrace/base/protobuf.h"
#include "headrace/base/utf8.h"
#include "headrace/text/character_map.h"
#include "headrace/text/spaces.h"
#include "headrace/text/utf8.h"
#include "headrace/token/recipe.h"

namespace headrace {
namespace {

using protobuf::for_each_field;
using protobuf::Value;

enum class PieceType : uint8_t { Normal = 1, Unknown, Control, UserDefined, Unused, Byte };
enum class ModelType : uint8_t { Unigram = 1, Bpe };

struct Entry {
  std::string_view text;
  float score = 0;
  PieceType type = PieceType::Normal;
};

struct ModelFile {
  std::vector<Entry> entries;
  ModelType type = ModelType::Unigram;
  bool has_byte_fallback = false;
  bool puts_spaces_last = false;
  std::string_view bos = "<s>";
  std::string_view eos = "</s>";
  std::string_view pad = "<pad>";
  std::string_view rules;
  bool adds_prefix = true;
  bool removes_extra_spaces = true;
  bool marks_spaces = true;
  bool has_normaliser = false;
};

Entry parse_entry(std::string_view message) {
  Entry entry;
  for_each_field(message, [&](uint64_t field, Value value) {
    if (field == 1) entry.text = value.bytes;
    if (field == 2) entry.score = std::bit_cast<float>(static_cast<uint32_t>(value.number));
    if (field == 3) entry.type = static_cast<PieceType>(value.number);
  });
  if (entry.text.empty() || !is_utf8(entry.text)) corrupt("a piece is not text");
  if (std::isnan(entry.score)) corrupt("a score is not a number");
  return entry;
}

void parse_trainer(std::string_view message, ModelFile& file) {
  for_each_field(message, [&](uint64_t field, Value value) {
    if (field == 3) file.type = static_cast<ModelType>(value.number);
    if (field == 24) file.puts_spaces_last = value.number != 0;
    if (field == 35) file.has_byte_fallback = value.number != 0;
    if (field == 46) file.bos = value.bytes;
    if (field == 47) file.eos = value.bytes;
    if (field == 48) file.pad = value.bytes;
  });
}

void parse_normaliser(std::string_view message, ModelFile& file) {
  file.has_normaliser = true;
  for_each_field(message, [&](uint64_t field, Value value) {
    if (field == 2) file.rules = value.bytes;
    if (field == 3) file.adds_prefix = value.number != 0;
    if (field == 4) file.removes_extra_spaces = value.number != 0;
    if (field == 5) file.marks_spaces = value.number != 0;
  });
}

ModelFile parse(std::string_view message) {
  ModelFile file;
  for_each_field(message, [&](uint64_t field, Value value) {
    if (field == 1) file.entries.push_back(parse_entry(value.bytes));
    if (field == 2) parse_trainer(value.bytes, file);
    if (field == 3) parse_normaliser(value.bytes, file);
  });
  // It comes last, so a file that was cut short between two pieces has none.
  if (file.entries.empty() || !file.has_normaliser) corrupt("not a whole SentencePiece model");
  if (file.type != ModelType::Unigram && file.type != ModelType::Bpe)
    fail(ErrorKind::Unsupported, "a word or character model");
  if (file.puts_spaces_last || !file.marks_spaces)
    fail(ErrorKind::Unsupported, "spaces that are not marks before words");
  return file;
}

/// The pieces of these types, as they are spelled.
Pieces pieces_of(const ModelFile& file, std::initializer_list<PieceType> types) {
  Pieces pieces;
  piece_at(pieces, std::ssize(file.entries) - 1);
  for (size_t id = 0; id < pieces.size(); ++id) {
    if (std::ranges::count(types, file.entries[id].type) > 0) pieces[id] = file.entries[id].text;
  }
  return pieces;
}

Fallback fallback_of(const ModelFile& file) {
  const auto unknown = std::ranges::find(file.entries, PieceType::Unknown, &Entry::type);
  if (unknown == file.entries.end()) fail(ErrorKind::Unsupported, "a vocabulary with no unknown token");
  Fallback fallback{.unknown_id = static_cast<TokenId>(unknown - file.entries.begin())};
  if (!file.has_byte_fallback) return fallback;
  const Pieces bytes = pieces_of(file, {PieceType::Byte});
  const PieceIndex index(bytes);
  for (int byte = 0; byte < 256; ++byte) fallback.byte_ids.push_back(index.find(byte_piece(byte)));
  if (std::ranges::count(fallback.byte_ids, kNoToken) > 0) corrupt("not every byte has a token");
  return fallback;
}

std::vector<TextStep> normalisers_of(const ModelFile& file) {
  std::vector<TextStep> steps;
  Pieces symbols = pieces_of(file, {PieceType::UserDefined});
  std::erase(symbols, "");
  // SentencePiece leaves the spaces inside one replacement or symbol alone.
  bool keeps_some_spaces =
      std::ranges::any_of(symbols, [](std::string_view text) { return text.find("  ") < text.size(); });
  if (!file.rules.empty()) {
    auto map = std::make_shared<const CharacterMap>(file.rules);
    keeps_some_spaces |= map->can_produce("  ");
    steps.emplace_back([map, kept = Literals(symbols)](std::string& text, std::string& spare) {
      map->apply_longest(text, spare, kept);
    });
  }
  if (keeps_some_spaces && file.removes_extra_spaces) fail(ErrorKind::Unsupported, "a rule or symbol with two spaces");
  steps.emplace_back(
      [adds_prefix = file.adds_prefix, squeezes = file.removes_extra_spaces](std::string& text, std::string& spare) {
        if (squeezes) squeeze_spaces(text, spare, " ");
        if (squeezes && text.starts_with(' ')) text.erase(0, 1);
        if (adds_prefix) text.insert(0, 1, ' ');
        replace_space_marks(text, spare);
        if (squeezes) text.resize(text.find_last_not_of(' ') + 1);
      });
  return steps;
}

std::vector<int32_t> ranks_of(const ModelFile& file) {
  // The order of the bits, which is that of the scores but for putting 0 before -0, as SentencePiece does.
  const auto order = [](const Entry& entry) {
    const auto bits = std::bit_cast<uint32_t>(entry.score);
    return std::signbit(entry.score) ? bits : INT32_MAX - bits;
  };
  std::vector<uint32_t> sorted(file.entries.size());
  std::ranges::transform(file.entries, sorted.begin(), order);
  std::ranges::sort(sorted);
  std::vector<int32_t> ranks;
  ranks.reserve(sorted.size());
  for (const Entry& entry : file.entries) {
    ranks.push_back(static_cast<int32_t>(std::ranges::lower_bound(sorted, order(entry)) - sorted.begin()));
  }
  return ranks;
}

/// SentencePiece merges text, so it can make a piece from characters that are none.
void require_every_character(const ModelFile& file) {
  std::vector<bool> is_piece(0x110000);
  for (const Entry& entry : file.entries) {
    const Character first = character_at(entry.text, 0);
    const bool is_made = entry.type == PieceType::Normal || entry.type == PieceType::UserDefined;
    if (is_made && first.size == entry.text.size()) is_piece[first.code] = true;
  }
  for (const Entry& entry : file.entries) {
    if (entry.type == PieceType::Unused) fail(ErrorKind::Unsupported, "unused pieces in a BPE model");
    for (size_t at = 0; entry.type == PieceType::Normal && at < entry.text.size();
         at += character_at(entry.text, at).size) {
      if (!is_piece[character_at(entry.text, at).code])
        fail(ErrorKind::Unsupported, "a piece whose characters are not pieces");
    }
  }
}

void read_bpe(const ModelFile& file, Recipe& recipe) {
  require_every_character(file);
  Pieces symbols = pieces_of(file, {PieceType::UserDefined});
  unmark_spaces(symbols);
  for (TokenId id = 0; id < std::ssize(symbols); ++id) {
    if (!symbols[id].empty()) recipe.normalised_tokens.push_back({.text = symbols[id], .id = id});
  }
  BpeDefinition bpe{.pieces = pieces_of(file, {PieceType::Normal}), .fallback = fallback_of(file)};
  unmark_spaces(bpe.pieces);
  bpe.merges = derive_merges(bpe.pieces, ranks_of(file));
  recipe.model = make_bpe(std::move(bpe));
}

void read_unigram(const ModelFile& file, Recipe& recipe) {
  UnigramDefinition unigram{.pieces = pieces_of(file, {PieceType::Normal, PieceType::UserDefined}),
                            .lowest_score = std::numeric_limits<float>::max(),
                            .fallback = fallback_of(file)};
  for (const Entry& entry : file.entries) {
    if (entry.type == PieceType::Normal) unigram.lowest_score = std::min<double>(unigram.lowest_score, entry.score);
    const double symbol_score = 0.1 * static_cast<double>(entry.text.size() - 1);
    unigram.scores.push_back(entry.type == PieceType::UserDefined ? symbol_score : entry.score);
  }
  unmark_spaces(unigram.pieces);
  recipe.model = make_unigram(unigram);
}

}  // namespace

Recipe read_sentencepiece(std::string_view model) {
  const ModelFile file = parse(model);
  Recipe recipe{.normalisers = normalisers_of(file), .vocabulary_size = std::ssize(file.entries)};
  (file.type == ModelType::Bpe ? read_bpe : read_unigram)(file, recipe);
  for (TokenId id = 0; id < recipe.vocabulary_size; ++id) {
    const auto& [text, score, type] = file.entries[id];
    if (type == PieceType::Normal || type == PieceType::Byte) continue;
    recipe.special_tokens.emplace_back(text, id);
    if (type == PieceType::Unknown) recipe.roles.emplace_back("unk", text);
    if (type == PieceType::Control && text == file.bos) recipe.roles.emplace_back("bos", text);
    if (type == PieceType::Control && text == file.eos) recipe.roles.emplace_back("eos", text);
    if (type == PieceType::Control && text == file.pad) recipe.roles.emplace_back("pad", text);
  }
  return recipe;
}

}  // namespace headrace
