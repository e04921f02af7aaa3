#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "headrace/base/growing_buffer.h"
#include "headrace/column/array.h"

// The seam between text and token ids. Our own models stand behind it, and in the bindings other libraries do.
namespace headrace {

using TokenId = int32_t;

/// The ids to put around each text.
struct Framing {
  std::optional<TokenId> bos;
  std::optional<TokenId> eos;
};

/// The ids of some texts, end to end, as in an Arrow list.
class TokenRows {
 public:
  explicit TokenRows(BufferPool& pool) : ids_(pool) {}

  int64_t rows() const { return std::ssize(offsets_) - 1; }
  /// Where each row starts, and the last one ends.
  std::span<const int64_t> offsets() const { return offsets_; }
  std::span<TokenId> ids() const { return {reinterpret_cast<TokenId*>(ids_.data()), ids_.size() / sizeof(TokenId)}; }

  /// A guess at how many ids there will be in all.
  void plan(int64_t count) { ids_.plan(count * int64_t{sizeof(TokenId)}); }
  /// Room for `count` more ids in the open row, and for BufferPool::kSlack bytes after them. `keep_until` must follow.
  TokenId* extend(int64_t count) { return ids_.extend<TokenId>(count); }
  void keep_until(const TokenId* end) { ids_.truncate(reinterpret_cast<const uint8_t*>(end) - ids_.data()); }
  void append(std::optional<TokenId> id) {
    if (id) *extend(1) = *id;
  }
  void end_row() { offsets_.push_back(std::ssize(ids())); }

  /// Keeps the first `rows` rows, and the memory.
  void truncate(int64_t rows);

 private:
  GrowingBuffer ids_;
  std::vector<int64_t> offsets_{0};
};

/// One thread's working memory. Keep it: its cache of words is what makes it fast. Ids never depend on that cache.
///
/// A text that is too long or is not UTF-8 is an error, and so is one that another library refuses. The output then
/// holds a row for each text before that one, which tells the caller its place. The encoder stays usable.
class TextEncoder {
 public:
  static constexpr int64_t kMaxTextSize = 1024 * kMiB;

  virtual ~TextEncoder() = default;

  /// Appends a row for each text.
  void encode(std::span<const std::string_view> texts, Framing framing, TokenRows& output);
  /// The same for some rows of a Binary or BinaryView array. A null gives an empty row, with no framing.
  void encode(const Array& texts, int64_t start, int64_t count, Framing framing, TokenRows& output);

 private:
  virtual void encode_valid(std::span<const std::string_view> texts, Framing framing, TokenRows& output) = 0;
};

/// Immutable, and shared by all threads.
class Tokenizer {
 public:
  struct Description {
    /// One more than the largest id.
    int64_t vocabulary_size = 0;
    /// A hash of what it was loaded from, for saved states and job plans.
    uint64_t fingerprint = 0;
    /// False if another library does the work.
    bool is_native = true;
  };

  explicit Tokenizer(Description description) : description_(description) {}
  virtual ~Tokenizer() = default;

  const Description& description() const { return description_; }

  /// The tokenizer must outlive it.
  virtual std::unique_ptr<TextEncoder> make_encoder() const = 0;

 private:
  Description description_;
};

}  // namespace headrace
