#pragma once

#include <map>
#include <memory>

#include "headrace/dataset/dataset.h"
#include "headrace/exec/thread_pool.h"
#include "headrace/io/storage.h"

namespace headrace {

/// An iteration's sessions, one for each storage, and the threads that fetch for them.
/// Thread-safe once the datasets are added.
class Sessions {
 public:
  /// It supplies the options' `in_background`.
  explicit Sessions(ReadOptions options);
  ~Sessions() { stop(); }
  Sessions(const Sessions&) = delete;
  Sessions& operator=(const Sessions&) = delete;

  void add(const Dataset& dataset);
  ReadSession& of(const Dataset& dataset) const { return *sessions_.at(&dataset.storage()); }

  /// Ends waits for a store, with an error.
  void cancel();
  /// Waits for the fetches that are running, and drops the rest, which wakes whoever waits for them.
  void stop() { fetchers_.stop(); }

 private:
  ReadOptions options_;
  ThreadPool fetchers_;
  std::map<const Storage*, std::unique_ptr<ReadSession>> sessions_;
};

}  // namespace headrace
