#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "bindings.h"
#include "headrace/base/process.h"
#include "headrace/token/tokenizer.h"

namespace headrace::bindings {

/// `_core.Tokenizer`: the engine's tokenizer, and the encoders that calls from Python share.
struct PythonTokenizer {
  explicit PythonTokenizer(std::shared_ptr<const Tokenizer> tokenizer) : engine(std::move(tokenizer)) {}
  PythonTokenizer(PythonTokenizer&&) = default;

  std::shared_ptr<const Tokenizer> engine;
  /// Guarded by the GIL, which unlike a mutex survives a fork.
  std::vector<std::unique_ptr<TextEncoder>> idle_encoders;
  /// For results. It lasts from call to call, since fresh pages cost a third as much as tokenizing.
  std::unique_ptr<BufferPool> pool;
  OwningProcess pool_owner;
};

/// A tokenizer that calls `encode(list[str]) -> list[list[int]]`. It takes the GIL by itself.
std::shared_ptr<const Tokenizer> library_tokenizer(nb::callable encode, Tokenizer::Description description);

}  // namespace headrace::bindings
