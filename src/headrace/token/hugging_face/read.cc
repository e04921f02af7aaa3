// The tokenizer.json of Hugging Face tokenizers. Its post-processor, truncation and padding are no part of encoding.
#include <algorithm>
#include <set>

#include "headrace/base/error.h"
#include "headrace/text/utf8.h"
#include "headrace/token/hugging_face/json.h"
#include "headrace/token/hugging_face/spelling.h"
#include "headrace/token/hugging_face/steps.h"
#include "headrace/token/recipe.h"

namespace headrace::hugging_face {
namespace {

class Reader {
 public:
  explicit Reader(std::string_view json) : json_(json), root_(parser_.parse(json_)), model_(root_["model"]) {}

  Recipe read() {
    const std::string_view type = text_of(model_["type"]);
    // Old files name no type.
    const bool is_unigram = type == "Unigram" || (type.empty() && model_["vocab"].is_array());
    const bool is_bpe = type == "BPE" || (type.empty() && !is_absent(model_["merges"]));
    if (!is_unigram && !is_bpe) fail(ErrorKind::Unsupported, "a ", type.empty() ? "WordPiece" : type, " model");
    splitting_ = read_steps(root_, recipe_);
    if (splitting_.pattern.has_value() == splitting_.marks_spaces || (is_unigram && splitting_.pattern))
      fail(ErrorKind::Unsupported, "this way of splitting words");
    if (is_unigram) {
      read_unigram();
    } else {
      read_bpe();
    }
    return std::move(recipe_);
  }

 private:
  void read_added_tokens(const PieceIndex& index, int64_t model_size, int64_t largest_id) {
    recipe_.vocabulary_size = largest_id + 1;
    if (is_absent(root_["added_tokens"])) return;
    const simdjson::dom::array entries = root_["added_tokens"];
    // The library ignores the ids in the file, and numbers new tokens in turn.
    int64_t next_id = model_size;
    std::set<std::string> seen;
    for (const element entry : entries) {
      LiteralToken token{.text = std::string(text_of(entry["content"])),
                         .strips_left = flag_of(entry["lstrip"]),
                         .strips_right = flag_of(entry["rstrip"])};
      if (token.text.empty()) continue;
      token.id = index.find(token.text);
      if (token.id == kNoToken) token.id = static_cast<TokenId>(next_id++);
      const bool is_normalised = flag_of(entry["normalized"]);
      const bool strips = token.strips_left || token.strips_right;
      if (token.id != entry["id"].get_int64().value() || flag_of(entry["single_word"]) ||
          (strips && is_normalised && splitting_.normaliser_marks_spaces)) {
        fail(ErrorKind::Unsupported, "the added token ", token.text);
      }
      recipe_.vocabulary_size = std::max<int64_t>(recipe_.vocabulary_size, token.id + 1);
      recipe_.special_tokens.emplace_back(token.text, token.id);
      if (is_normalised) normalise(token.text);
      if (token.text.empty() || !seen.insert(token.text).second)
        fail(ErrorKind::Unsupported, "added tokens that normalise alike");
      (is_normalised ? recipe_.normalised_tokens : recipe_.raw_tokens).push_back(std::move(token));
    }
  }

  void normalise(std::string& text) const {
    std::string spare;
    for (const TextStep& step : recipe_.normalisers) step(text, spare);
  }

  void read_bpe() {
    const bool has_affix =
        !text_of(model_["continuing_subword_prefix"]).empty() || !text_of(model_["end_of_word_suffix"]).empty();
    if (has_affix) fail(ErrorKind::Unsupported, "BPE with a word prefix or suffix");
    if (!is_absent(model_["dropout"]) && model_["dropout"].get_double().value() != 0)
      fail(ErrorKind::Unsupported, "BPE with dropout");
    BpeDefinition bpe{.pattern = splitting_.pattern,
                      .takes_whole_words = flag_of(model_["ignore_merges"]),
                      .splits_at_spaces = splitting_.splits_at_spaces};
    if (bpe.takes_whole_words && !splitting_.pattern)
      fail(ErrorKind::Unsupported, "ignore_merges without a byte-level pattern");

    const simdjson::dom::object vocabulary = model_["vocab"];
    for (const auto [text, id] : vocabulary) {
      std::string& piece = piece_at(bpe.pieces, id.get_int64().value());
      if (!piece.empty()) fail(ErrorKind::Unsupported, "two tokens with the same id");
      piece = text;
    }
    const PieceIndex index(bpe.pieces);
    read_added_tokens(index, static_cast<int64_t>(vocabulary.size()), std::ssize(bpe.pieces) - 1);
    bpe.merges = read_merges(index);
    if (splitting_.pattern) {
      for (std::string& piece : bpe.pieces) piece = decode_byte_level(piece);
      const bool has_fallback = !is_absent(model_["unk_token"]) || flag_of(model_["byte_fallback"]);
      if (has_fallback && std::ranges::count(bpe.pieces, size_t{1}, &std::string::size) < 256)
        fail(ErrorKind::Unsupported, "bytes with no token");
    } else {
      bpe.fallback = read_fallback(index, bpe);
      unmark_spaces(bpe.pieces);
    }
    recipe_.model = make_bpe(std::move(bpe));
  }

  std::vector<Merge> read_merges(const PieceIndex& index) const {
    const simdjson::dom::array entries = model_["merges"];
    if (entries.size() >= kIdLimit) fail(ErrorKind::Unsupported, "a million merges");
    std::vector<Merge> merges;
    merges.reserve(entries.size());
    std::string joined;
    for (const element entry : entries) {
      std::string_view left = text_of(entry.is_array() ? entry.at(0) : Json(element(entry)));
      const std::string_view right = entry.is_array() ? text_of(entry.at(1)) : left.substr(left.find(' ') + 1);
      if (!entry.is_array() && left.starts_with("#version")) continue;
      if (!entry.is_array()) left = left.substr(0, left.find(' '));
      const Merge merge{.left = index.find(left),
                        .right = index.find(right),
                        .rank = static_cast<int32_t>(merges.size()),
                        .merged = index.find(joined.assign(left).append(right))};
      if (std::min({merge.left, merge.right, merge.merged}) == kNoToken)
        corrupt("merge ", merge.rank, " is of unknown tokens");
      merges.push_back(merge);
    }
    return merges;
  }

  Fallback read_fallback(const PieceIndex& index, const BpeDefinition& bpe) const {
    Fallback fallback{.unknown_id = index.find(text_of(model_["unk_token"])),
                      .fuses_unknown = flag_of(model_["fuse_unk"])};
    std::vector<bool> is_stand_in(bpe.pieces.size());
    for (int byte = 0; byte < 256 && flag_of(model_["byte_fallback"]); ++byte) {
      const TokenId id = fallback.byte_ids.emplace_back(index.find(byte_piece(byte)));
      if (id != kNoToken) {
        is_stand_in[id] = true;
      } else if (byte >= 0x80 || index.find(std::string(1, static_cast<char>(byte))) == kNoToken) {
        fail(ErrorKind::Unsupported, "bytes with no token");
      }
    }
    if (fallback.byte_ids.empty()) {
      if (fallback.unknown_id == kNoToken) fail(ErrorKind::Unsupported, "a vocabulary with no unknown token");
      // It must come from nothing but unknown characters, whose runs are fused afterwards.
      const std::string& unknown = bpe.pieces[fallback.unknown_id];
      if (unknown.size() == character_at(unknown, 0).size)
        fail(ErrorKind::Unsupported, "an unknown token of one character");
      is_stand_in[fallback.unknown_id] = true;
    }
    // Cuts go by the pieces' texts, which these tokens do not stand for.
    const auto takes_stand_in = [&](const Merge& merge) {
      return is_stand_in[merge.left] || is_stand_in[merge.right] || merge.merged == fallback.unknown_id;
    };
    if (std::ranges::any_of(bpe.merges, takes_stand_in))
      fail(ErrorKind::Unsupported, "merges of byte tokens or of the unknown token");
    return fallback;
  }

  void read_unigram() {
    if (flag_of(model_["byte_fallback"]) || is_absent(model_["unk_id"]))
      fail(ErrorKind::Unsupported, "Unigram without an unknown token");
    UnigramDefinition unigram{.arithmetic = UnigramDefinition::Arithmetic::HuggingFace,
                              .splits_at_spaces = splitting_.splits_at_spaces};
    const simdjson::dom::array vocabulary = model_["vocab"];
    for (const element entry : vocabulary) piece_at(unigram.pieces, std::ssize(unigram.pieces)) = text_of(entry.at(0));
    const int64_t size = std::ssize(unigram.pieces);
    const int64_t unknown_id = model_["unk_id"];
    // Only this other parser gives a number's own digits.
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document document = parser.iterate(json_);
    for (simdjson::ondemand::array entry : document["model"]["vocab"]) {
      simdjson::ondemand::value score = entry.at(1);
      if (score.type() != simdjson::ondemand::json_type::number) corrupt("a score is not a number");
      unigram.scores.push_back(read_score(score.raw_json_token()));
    }
    if (unknown_id < 0 || unknown_id >= size || std::ssize(unigram.scores) != size)
      corrupt("the vocabulary is damaged");
    unigram.fallback.unknown_id = static_cast<TokenId>(unknown_id);
    unigram.lowest_score = std::ranges::min(unigram.scores);
    read_added_tokens(PieceIndex(unigram.pieces), size, size - 1);
    unmark_spaces(unigram.pieces);
    recipe_.model = make_unigram(unigram);
  }

  simdjson::padded_string json_;
  simdjson::dom::parser parser_;
  element root_;
  element model_;
  Recipe recipe_;
  Splitting splitting_;
};

}  // namespace
}  // namespace headrace::hugging_face

namespace headrace {

Recipe read_hugging_face(std::string_view json) {
  try {
    return hugging_face::Reader(json).read();
  } catch (const simdjson::simdjson_error& error) {
    corrupt("not a valid tokenizer.json: ", error.what());
  }
}

}  // namespace headrace
