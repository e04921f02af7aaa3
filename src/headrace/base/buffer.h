#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "headrace/base/bytes.h"

namespace headrace {

/// A run of bytes, and a share in whatever keeps them alive: pooled memory, a mapping or another library's array.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<uint8_t> data, int64_t size) : data_(std::move(data)), size_(size) {}

  uint8_t* data() const { return data_.get(); }
  int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Bytes bytes() const { return {data(), static_cast<size_t>(size_)}; }

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }

  Buffer slice(int64_t offset, int64_t size) const { return {{data_, data() + offset}, size}; }
  void shrink(int64_t size) { size_ = size; }

 private:
  std::shared_ptr<uint8_t> data_;
  int64_t size_ = 0;
};

}  // namespace headrace
