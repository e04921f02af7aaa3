#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "headrace/loader/delivery.h"
#include "headrace/loader/features/recipe.h"
#include "headrace/loader/settings.h"

namespace headrace {

/// Refuses features that the streams' columns cannot give.
void check_shaping(const Shaping& shaping, std::span<const Stream> streams);

/// Turns the columns of finished deliveries into a loader's features. Thread-safe. The settings must outlive it.
class Shaper {
 public:
  explicit Shaper(const LoaderSettings& settings) : settings_(settings) {}

  bool is_needed() const { return !settings_.pack && settings_.shaping.changes_anything(); }
  void shape(Delivery& delivery, BufferPool& pool);

 private:
  struct Recipes {
    std::shared_ptr<const Schema> schema;
    std::vector<FeatureRecipe> features;
  };

  const Recipes& recipes_for(const std::shared_ptr<const Schema>& schema);

  const LoaderSettings& settings_;
  std::mutex mutex_;
  std::map<std::shared_ptr<const Schema>, Recipes> recipes_;
};

}  // namespace headrace
