#include "headrace/token/hugging_face/steps.h"

#include "headrace/base/base64.h"
#include "headrace/base/error.h"
#include "headrace/text/character_map.h"
#include "headrace/text/nfc.h"
#include "headrace/text/spaces.h"

namespace headrace::hugging_face {
namespace {

/// The steps of a normaliser or a pre-tokenizer, whose sequences keep theirs under `key`.
void flatten(Json part, std::string_view key, std::vector<element>& steps) {
  if (is_absent(part)) return;
  if (text_of(part["type"]) != "Sequence") {
    steps.push_back(part.value());
    return;
  }
  const simdjson::dom::array children = part[key];
  for (element child : children) flatten(Json(std::move(child)), key, steps);  // NOLINT(*-move-const-arg)
}

class StepReader {
 public:
  StepReader(element root, Recipe& recipe) : root_(root), recipe_(recipe) {}

  Splitting read() {
    read_normalisers();
    read_pre_tokenizers();
    return found_;
  }

 private:
  void read_normalisers() {
    std::vector<element> steps;
    flatten(root_["normalizer"], "normalizers", steps);
    for (const element step : steps) {
      // From then on our spaces are the library's marks, which the other steps would treat differently.
      if (found_.marks_spaces) fail(ErrorKind::Unsupported, "a normalizer after spaces are replaced");
      recipe_.normalisers.push_back(read_normaliser(step));
    }
    only_marks_spaces_ = steps.size() == (found_.marks_spaces ? 1 : 0);
  }

  TextStep read_normaliser(element step) {
    const std::string_view type = text_of(step["type"]);
    if (type == "NFC") return compose_canonically;
    if (type == "Precompiled" && !text_of(step["precompiled_charsmap"]).empty()) {
      const std::optional<std::string> rules = decode_base64(text_of(step["precompiled_charsmap"]));
      if (!rules) corrupt("invalid base64");
      auto map = std::make_shared<const CharacterMap>(*rules);
      return [map](std::string& text, std::string& spare) { map->apply_by_grapheme(text, spare); };
    }
    if (type == "Prepend") {
      return [prefix = std::string(text_of(step["prepend"]))](std::string& text, std::string& /*spare*/) {
        if (!text.empty()) text.insert(0, prefix);
      };
    }
    if (type == "Strip") {
      return [left = flag_of(step["strip_left"]), right = flag_of(step["strip_right"])](std::string& text,
                                                                                        std::string& /*spare*/) {
        if (right) text.resize(without_final_white_space(text).size());
        if (left) text.erase(0, skip_white_space(text, 0));
      };
    }
    if (type == "Replace" && text_of(step["pattern"]["Regex"]) == " {2,}") {
      return [content = std::string(text_of(step["content"]))](std::string& text, std::string& spare) {
        squeeze_spaces(text, spare, content);
      };
    }
    if (type == "Replace" && text_of(step["pattern"]["String"]) == " " && text_of(step["content"]) == kSpaceMark) {
      found_.marks_spaces = found_.normaliser_marks_spaces = true;
      return replace_space_marks;
    }
    fail(ErrorKind::Unsupported, "the normalizer ", type);
  }

  void read_pre_tokenizers() {
    std::vector<element> steps;
    flatten(root_["pre_tokenizer"], "pretokenizers", steps);
    std::string types;
    for (const element step : steps) types += concat(types.empty() ? "" : " + ", text_of(step["type"]));
    if (types == "ByteLevel" || types == "Split + ByteLevel" || types == "Digits + ByteLevel") {
      read_byte_level(steps);
    } else if (types == "Metaspace" || (types == "WhitespaceSplit + Metaspace" && !found_.marks_spaces)) {
      read_metaspace(steps.back(), steps.size() > 1);
    } else if (types == "Split" && found_.marks_spaces && text_of(steps[0]["pattern"]["String"]) == " " &&
               !flag_of(steps[0]["invert"])) {
      // No space is left to split at.
    } else if (!types.empty()) {
      fail(ErrorKind::Unsupported, "the pre-tokenizer ", types);
    }
  }

  void read_byte_level(const std::vector<element>& steps) {
    const element first = steps.front();
    const bool has_own_pattern = text_of(first["type"]) == "Split";
    const bool adds_space = flag_of(steps.back()["add_prefix_space"]);
    if (flag_of(steps.back()["use_regex"], true) == has_own_pattern || (adds_space && steps.size() > 1)) return;
    if (adds_space) recipe_.prefix = Recipe::Prefix::All;
    if (has_own_pattern) {
      const std::string_view behaviour = text_of(first["behavior"]);
      // These patterns leave nothing between their matches.
      if (behaviour != "Isolated" && (behaviour != "Removed" || !flag_of(first["invert"]))) return;
      found_.pattern = recognise_pattern(text_of(first["pattern"]["Regex"]), RegexDialect::HuggingFace);
    } else if (steps.size() == 1 || flag_of(first["individual_digits"])) {
      found_.pattern = Pattern{.single_digits = steps.size() > 1};
    }
    if (found_.marks_spaces) fail(ErrorKind::Unsupported, "space marks in a byte-level model");
  }

  void read_metaspace(element step, bool follows_split) {
    const std::string_view scheme = text_of(step["prepend_scheme"]);
    found_.splits_at_spaces = flag_of(step["split"], true);
    if (scheme != "never") recipe_.prefix = scheme == "first" ? Recipe::Prefix::First : Recipe::Prefix::All;
    // The library tells the first segment by its place in the original, which other normalisers can move.
    const bool first_is_unclear = recipe_.prefix == Recipe::Prefix::First && !only_marks_spaces_;
    const bool words_run_together =
        follows_split && (!found_.splits_at_spaces || recipe_.prefix != Recipe::Prefix::All);
    const bool contradicts_itself = !flag_of(step["add_prefix_space"], true) && scheme != "never";
    if (text_of(step["replacement"]) != kSpaceMark || first_is_unclear || words_run_together || contradicts_itself) {
      fail(ErrorKind::Unsupported, "these Metaspace settings");
    }
    if (follows_split) recipe_.preparers.emplace_back(separate_words);
    recipe_.preparers.emplace_back(replace_space_marks);
    found_.marks_spaces = true;
  }

  element root_;
  Recipe& recipe_;
  Splitting found_;
  bool only_marks_spaces_ = false;
};

}  // namespace

Splitting read_steps(element root, Recipe& recipe) { return StepReader(root, recipe).read(); }

}  // namespace headrace::hugging_face
