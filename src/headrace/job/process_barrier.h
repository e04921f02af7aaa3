#pragma once

#include <cstdint>

namespace headrace {

/// Holds processes until all have arrived, asleep. It lies in a file that they all map, and it waits for ever for a
/// process that has died, so whoever starts them must also end them.
class ProcessBarrier {
 public:
  /// Makes a new one in an empty file, for that many processes.
  static void create(int descriptor, int processes);

  explicit ProcessBarrier(int descriptor);
  ~ProcessBarrier();
  ProcessBarrier(const ProcessBarrier&) = delete;
  ProcessBarrier& operator=(const ProcessBarrier&) = delete;

  void wait();
  /// How often all have arrived. A process that does not take part may ask too.
  int64_t rounds() const;

 private:
  struct Shared;

  Shared* shared_;
};

}  // namespace headrace
