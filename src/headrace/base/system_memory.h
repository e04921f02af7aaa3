#pragma once

#include <cstdint>
#include <span>

namespace headrace {

/// Takes memory from the system in huge pages, even for small buffers: their first touch costs a fraction of that of
/// small pages, and random reads across them miss the TLB less. Not thread-safe.
class SystemMemory {
 public:
  SystemMemory() = default;
  ~SystemMemory();
  SystemMemory(const SystemMemory&) = delete;
  SystemMemory& operator=(const SystemMemory&) = delete;

  /// Aligned to 64 bytes. The size is a multiple of that.
  uint8_t* take(int64_t size);
  /// Any thread may give memory back, even once this is gone.
  static void give_back(uint8_t* memory, int64_t size);

 private:
  /// Address space that has not been handed out.
  std::span<uint8_t> reserved_;
};

}  // namespace headrace
