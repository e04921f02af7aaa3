#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "headrace/base/buffer_pool.h"

namespace headrace {

/// Pooled bytes that are filled from the front. BufferPool::kSlack more bytes are always writable.
class GrowingBuffer {
 public:
  explicit GrowingBuffer(BufferPool& pool) : pool_(&pool) {}

  uint8_t* data() const { return storage_.data(); }
  int64_t size() const { return size_; }
  Bytes bytes() const { return {data(), static_cast<size_t>(size_)}; }

  /// The size to take at the first write. Nothing is taken until then, so it is fresh from the pool's cache.
  void plan(int64_t capacity) { planned_ = capacity; }

  /// Adds `count` uninitialised values and returns the first.
  template <class T = uint8_t>
  T* extend(int64_t count) {
    const int64_t start = size_;
    const int64_t end = start + count * static_cast<int64_t>(sizeof(T));
    if (end > storage_.size() || data() == nullptr) [[unlikely]] {
      grow(std::max({end, planned_, storage_.size() + storage_.size() / 2}));
    }
    size_ = end;
    return reinterpret_cast<T*>(data() + start);
  }

  void append(const uint8_t* from, int64_t size) { copy_bytes(extend(size), from, size); }
  void truncate(int64_t size) { size_ = size; }

  /// Hands over the bytes and starts again, empty.
  Buffer finish() {
    if (data() == nullptr) grow(0);
    planned_ = 0;
    storage_.shrink(std::exchange(size_, 0));
    return std::exchange(storage_, {});
  }

 private:
  void grow(int64_t capacity) {
    Buffer larger = pool_->allocate(capacity);
    copy_bytes(larger.data(), data(), size_);
    storage_ = std::move(larger);
  }

  BufferPool* pool_;
  Buffer storage_;
  int64_t size_ = 0;
  int64_t planned_ = 0;
};

}  // namespace headrace
