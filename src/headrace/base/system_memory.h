#pragma once

#include <cstdint>

// The pools' memory. It comes in huge pages, even for small buffers: their first touch costs a fraction of that of
// small pages, and random reads across them miss the TLB less. Some of what is given back is kept for the next pool,
// since a short pass over the data would otherwise spend most of its time on first touches. What is kept never raises
// the process's peak. Thread-safe.
namespace headrace::system_memory {

inline constexpr int64_t kMostKeptBytes = int64_t{256} << 20;

/// Aligned to 64 bytes, and from 12 KiB up to a page. The size is a multiple of 64.
uint8_t* take(int64_t size);
void give_back(uint8_t* memory, int64_t size);
/// Lets the kernel take what is kept, should it run short.
void offer_kept();
int64_t kept_bytes();

}  // namespace headrace::system_memory
