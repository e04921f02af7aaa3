#pragma once

#include <optional>

#include "headrace/token/hugging_face/json.h"
#include "headrace/token/recipe.h"

namespace headrace::hugging_face {

/// What the normalisers and pre-tokenizers leave for the model to do.
struct Splitting {
  /// Set if the model is byte-level.
  std::optional<Pattern> pattern;
  /// Whether spaces become marks, and whether a normaliser already makes them so.
  bool marks_spaces = false;
  bool normaliser_marks_spaces = false;
  bool splits_at_spaces = false;
};

/// Fills in the recipe's normalisers, preparers and prefix.
Splitting read_steps(element root, Recipe& recipe);

}  // namespace headrace::hugging_face
