#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// Places from which a lane's reading can start again.
namespace headrace {

struct TrackMark {
  int64_t stretch = 0;
  int64_t portion = 0;
};

/// A place in one lane's rows of one stream.
struct ReadMark {
  int64_t round = 0;
  /// How many passes over the share this round has made. Only a weight asks for more than one.
  int64_t pass = 0;
  /// A lane whose share is empty reads that of the lane this many further on.
  int64_t borrowed = 0;
  /// The rows of earlier windows.
  int64_t rows_in_round = 0;
  int64_t rows_in_pass = 0;
  /// The track that is read next, and where each stands, at the start of the window. Empty at the start of a pass.
  int64_t turn = 0;
  std::vector<TrackMark> tracks;
  /// In the window, and in that row.
  int64_t row = 0;
  int64_t token = 0;
};

struct StreamMark {
  /// Where a group of rows starts, and how many of them have been given.
  ReadMark group;
  int64_t rows = 0;
  /// What counts against the stream's weight.
  int64_t spent = 0;
};

/// Where a lane stands before a step.
struct LaneMark {
  /// As opaque text. The key names the lane, the epoch and the run.
  std::string spell(uint64_t key) const;
  /// Nothing if it was spelled with another key, or has been changed.
  static std::optional<LaneMark> read(const std::string& text, uint64_t key);

  int64_t step = 0;
  int64_t round = 0;
  std::vector<StreamMark> streams;
};

}  // namespace headrace
