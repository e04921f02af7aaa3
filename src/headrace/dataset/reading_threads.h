#pragma once

#include <algorithm>

#include "headrace/exec/machine.h"
#include "headrace/io/url.h"

namespace headrace {

/// For work that reads a little of each file, and so mostly waits if they are remote.
inline int threads_to_open(bool is_remote) { return is_remote ? kRemoteThreads : available_cores(); }

/// For work that decodes all that it reads. A thread that waits for a download decodes nothing, so others should.
inline int threads_to_decode(bool is_remote) {
  constexpr int kLeastForRemote = 16;
  return std::max(available_cores(), is_remote ? kLeastForRemote : 1);
}

}  // namespace headrace
