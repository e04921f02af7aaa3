#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "headrace/column/numbers.h"

namespace headrace {

/// One array of a batch, and the columns that it is made of.
struct Feature {
  enum class Form : uint8_t {
    /// One column of any type, which only `Shaping`'s defaults change.
    AsStored,
    /// One column of numbers, or of lists of them, in its own shape.
    Single,
    /// [rows, values in a row of all the columns].
    RowMajor,
    /// Within each batch, all of one column and then all of the next.
    FeatureMajor,
  };

  std::string name;
  std::vector<std::string> columns;
  Form form = Form::AsStored;
  /// By default the columns' own, or Int64 if they are hashed.
  std::optional<NumberType> type;
  std::optional<Number> fill;
  /// Empty, or for each column the range that it is hashed into.
  std::vector<int64_t> buckets;
};

/// What becomes of a loader's columns once the rows are in their batches. It never changes the order.
struct Shaping {
  bool changes_anything() const { return !features.empty() || fill || !fills.empty() || refuses_nulls; }

  /// If empty, every column as stored.
  std::vector<Feature> features;
  /// For nulls among numbers, where a feature has none of its own: by its name, or else for all.
  std::map<std::string, Number> fills;
  std::optional<Number> fill;
  /// Whether even numbers as stored must have no null left, since a tensor has no mask.
  bool refuses_nulls = false;
  /// Whether 64-bit numbers become 32-bit ones.
  bool narrows = false;
};

/// A key in the metadata of a shaped field. Under "feature-major" it is a fixed list with an element for each column,
/// but a batch's elements are ordered by column. Under "ragged" it is a list that was asked for as values and offsets.
inline constexpr const char* kFormKey = "headrace:form";
inline constexpr const char* kFeatureMajorForm = "feature-major";
inline constexpr const char* kRaggedForm = "ragged";

}  // namespace headrace
