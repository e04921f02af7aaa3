#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "headrace/token/tokenizer.h"

namespace headrace {

/// Lends a tokenizer's encoders, so that their caches of words outlast a task. Thread-safe, but not across a fork.
class EncoderPool {
 public:
  /// It goes back when it is destroyed, which must be before the pool is.
  using Loan = std::unique_ptr<TextEncoder, std::function<void(TextEncoder*)>>;

  explicit EncoderPool(std::shared_ptr<const Tokenizer> tokenizer) : tokenizer_(std::move(tokenizer)) {}

  Loan borrow();

 private:
  std::unique_ptr<TextEncoder> take_idle();

  std::shared_ptr<const Tokenizer> tokenizer_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<TextEncoder>> idle_;
};

}  // namespace headrace
