#pragma once

#include <vector>

#include "headrace/base/error.h"
#include "headrace/loader/state.h"
#include "headrace/loader/streams.h"

namespace headrace {

/// How a state differs from a loader.
class Differences {
 public:
  template <class... Parts>
  void note(const Parts&... parts) {
    text_ += concat(text_.empty() ? "" : "; ", parts...);
  }

  template <class T>
  void compare(std::string_view name, const T& saved, const T& now) {
    if (saved != now) note(name, " was ", saved, " and is now ", now);
  }

  void refuse_any(const char* hint) const {
    if (!text_.empty()) throw Error(ErrorKind::Usage, concat("the state is from another run: ", text_), hint);
  }

 private:
  std::string text_;
};

inline constexpr const char* kResumeHint =
    "resume with the data and settings that it was saved with, or start an epoch with set_epoch()";
inline constexpr const char* kRemixHint = "to change the weights from here on, pass remix=True";

void compare_settings(const OrderSettings& saved, const LoaderSettings& settings, Differences& differences);
/// With `remix`, there may be more than were saved.
void compare_stream_counts(const SavedState& saved, size_t streams, bool remix, Differences& differences);
/// Extends a saved order by the further streams of a fresh one. They have no rows in the phases so far.
void add_new_streams(OrderSettings& order, const OrderSettings& fresh);
/// Refuses a batch size or a world that cannot go on from the state.
void check_batches(const SavedState& saved, size_t streams, const LoaderSettings& settings);

std::vector<StreamIdentity> identify(const Streams& streams);

/// The order with which these streams and settings go on from a state. Refuses one from another run, naming each
/// difference. With `remix`, the weights may differ and streams may have been added at the end.
OrderSettings resumed_order(const SavedState& saved, const Streams& streams, const LoaderSettings& settings,
                            bool remix);

}  // namespace headrace
