#pragma once

#include <gtest/gtest.h>

#include <thread>

#include "headrace/base/error.h"
#include "headrace/loader/loader.h"

namespace headrace {

/// Runs an endless loader, while another thread looks at it so many times and then closes it.
inline void expect_closing_to_stop(Loader& loader, int looks) {
  const Loader::Iteration iteration = loader.start();
  ASSERT_TRUE(loader.next(iteration));
  const std::jthread watcher([&] {
    for (int look = 0; look < looks; ++look) {
      loader.statistics();
      loader.save_state();
    }
    loader.close();
  });
  const auto drain = [&] {
    while (loader.next(iteration)) {
    }
  };
  EXPECT_THROW(drain(), Error);
}

}  // namespace headrace
