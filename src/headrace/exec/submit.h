#pragma once

#include <exception>
#include <future>
#include <memory>
#include <type_traits>
#include <utility>

#include "headrace/exec/thread_pool.h"

namespace headrace {

/// Runs the action on the pool. If the pool drops it, the result is a broken promise.
template <class Action>
std::future<std::invoke_result_t<Action>> submit(ThreadPool& pool, Action action) {
  // A packaged task would keep what the action holds for as long as the result.
  auto promise = std::make_shared<std::promise<std::invoke_result_t<Action>>>();
  std::future result = promise->get_future();
  pool.submit([promise, action = std::move(action)] {
    try {
      promise->set_value(action());
    } catch (...) {
      promise->set_exception(std::current_exception());
    }
  });
  return result;
}

}  // namespace headrace
