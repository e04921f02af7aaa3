#pragma once

#include <vector>

#include "headrace/loader/features/settings.h"
#include "headrace/loader/features/source.h"

namespace headrace {

/// A feature, checked against a schema.
struct FeatureRecipe {
  /// Refuses what the columns' types do not allow.
  static FeatureRecipe make(const Feature& feature, const Shaping& shaping, const Schema& schema);

  Field field;
  Feature::Form form = Feature::Form::AsStored;
  std::vector<FeatureSource> sources;
  /// Whether the one column is delivered whatever it holds, or at least where it has no null.
  bool always_shares = false;
  bool may_share = false;
};

}  // namespace headrace
