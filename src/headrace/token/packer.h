#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "headrace/token/tokenizer.h"

namespace headrace {

enum class Packing : uint8_t { BestFit, FirstFit, Concatenate, None };

/// A segment: a document, or as much of one as lies in one row.
struct DocumentPart {
  const TokenId* ids = nullptr;
  int32_t size = 0;
  /// Whether the document goes on, at `ids[size]`.
  bool is_continued = false;
};

using PackedRow = std::span<const DocumentPart>;

/// Rows of segments, whose ids lie elsewhere.
struct PackedRows {
  int64_t rows() const { return std::ssize(starts) - 1; }
  PackedRow row(int64_t index) const { return {segments.data() + starts[index], segments.data() + starts[index + 1]}; }

  std::vector<DocumentPart> segments;
  std::vector<uint32_t> starts{0};
};

/// Packs documents into groups of rows. A group depends only on the ids from its first on, so that packing resumes at
/// the start of any. Saved states depend on the result.
class Packer {
 public:
  /// A group has at most `group_rows` rows or, under BestFit, the tokens that would fill them.
  Packer(Packing method, int32_t row_length, int64_t group_rows)
      : method_(method), row_length_(row_length), group_rows_(group_rows) {}

  /// Returns how many of a document's ids the group takes. If that is not all, it is complete.
  int64_t add(std::span<const TokenId> ids);
  int64_t tokens() const { return tokens_; }
  /// About how many more it will take.
  int64_t room() const { return group_rows_ * row_length_ - tokens_; }

  /// Starts the next group. Without a key, rows come in the order of their first documents.
  PackedRows finish(std::optional<uint64_t> shuffle_key);

 private:
  static constexpr uint32_t kNoRow = UINT32_MAX;

  /// May shorten the piece. Nothing if the group is complete, and kNoRow if the choice is left to the end.
  std::optional<uint32_t> place(int32_t& size);
  uint32_t open_row();
  void fit_decreasing();

  Packing method_;
  int32_t row_length_;
  int64_t group_rows_;

  int64_t tokens_ = 0;
  std::vector<DocumentPart> pieces_;
  std::vector<uint32_t> piece_rows_;
  /// What each row has left.
  std::vector<int32_t> spaces_;
};

/// Enough that best fit leaves little padding, and no more, since each of so many packers holds a group.
int64_t choose_group_rows(int32_t row_length, int64_t packers);

}  // namespace headrace
