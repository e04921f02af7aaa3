#pragma once

#include <memory>
#include <utility>

#include "bindings.h"
#include "headrace/base/process.h"
#include "headrace/job/batch_encoder.h"

namespace headrace::bindings {

/// `_core.Tokenizer`: the engine's tokenizer, and the encoder that calls from Python share.
struct PythonTokenizer {
  explicit PythonTokenizer(std::shared_ptr<const Tokenizer> tokenizer) : engine(std::move(tokenizer)) {}

  /// Needs the GIL. Hold it for the whole call: one that was in use at a fork is then never destroyed in the child.
  std::shared_ptr<BatchEncoder> encoder();

  std::shared_ptr<const Tokenizer> engine;

 private:
  std::shared_ptr<BatchEncoder> encoder_;
  OwningProcess owner_;
};

/// A tokenizer that calls `encode(list[str]) -> list[list[int]]`. It takes the GIL by itself.
std::shared_ptr<const Tokenizer> library_tokenizer(nb::callable encode, Tokenizer::Description description);

}  // namespace headrace::bindings
