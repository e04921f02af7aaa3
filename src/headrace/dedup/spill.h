#pragma once

#include <cstdint>
#include <vector>

#include "headrace/base/byte_sink.h"

namespace headrace::dedup {

/// One unit's temporary file, for what outgrows its memory.
class Spill : public ByteSink {
 public:
  /// Each byte is read once, so its space may then be freed.
  virtual void take(ByteRange range, uint8_t* into) = 0;
};

/// Gathers small entries into large writes. Nothing else may write to the sink meanwhile.
class RunWriter {
 public:
  explicit RunWriter(ByteSink& sink) : sink_(sink), start_(sink.size()) {}

  void write(Bytes entry) {
    if (used_ + entry.size() > buffer_.size()) make_room(entry.size());
    std::memcpy(&buffer_[used_], entry.data(), entry.size());
    used_ += entry.size();
  }

  template <class Entry>
  void write_entry(const Entry& entry) {
    write({reinterpret_cast<const uint8_t*>(&entry), sizeof entry});
  }

  /// Where the next entry will lie.
  int64_t position() const { return sink_.size() + static_cast<int64_t>(used_); }
  ByteRange finish();

 private:
  void make_room(size_t size);

  ByteSink& sink_;
  int64_t start_;
  std::vector<uint8_t> buffer_;
  size_t used_ = 0;
};

/// Reads spilled entries of one size back, in order.
class SpillReader {
 public:
  SpillReader(Spill& spill, ByteRange run, int64_t entry_bytes, int64_t buffer_bytes);

  /// Null at the end. It may be changed, and is valid until the next call.
  uint8_t* next();

 private:
  Spill* spill_;
  ByteRange unread_;
  int64_t entry_bytes_;
  std::vector<uint8_t> buffer_;
  size_t position_;
};

}  // namespace headrace::dedup
