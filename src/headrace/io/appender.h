#pragma once

#include <sys/uio.h>

#include <array>
#include <cstdint>
#include <future>
#include <memory>
#include <span>
#include <vector>

#include "headrace/base/byte_sink.h"
#include "headrace/base/process.h"
#include "headrace/base/system_memory.h"
#include "headrace/io/output_file.h"

namespace headrace::io {

/// Gathers bytes into long, aligned writes to an empty file, which must stay open for as long as this lives.
/// A failure is a `std::system_error`, from that call or a later one.
class Appender final : public ByteSink {
 public:
  Appender(int descriptor, Caching caching);
  /// Waits for the writes that are under way.
  ~Appender() override;
  Appender(const Appender&) = delete;
  Appender& operator=(const Appender&) = delete;

  int64_t size() const override { return size_; }
  void write_pieces(std::span<const Bytes> pieces) override;
  /// Hands the system all that is left. Nothing may follow.
  void finish();

 private:
  /// A file system takes one write to a file's end at a time, so each has to keep the disk busy by itself.
  static constexpr int64_t kDirectWriteBytes = 4 * kMiB;

  struct StageDeleter {
    void operator()(uint8_t* memory) const { system_memory::give_back(memory, kDirectWriteBytes); }
  };
  using Stage = std::unique_ptr<uint8_t, StageDeleter>;
  using Writes = std::array<std::future<void>, 2>;

  uint8_t* stage();
  void stage_borrowed_bytes();
  void store_through_cache();
  void start_direct_write();
  void wait_for_other_stage();

  int descriptor_;
  Caching caching_;
  OwningProcess process_;
  /// The file is the stored bytes, then the staged ones, and during a write those that are still the caller's.
  int64_t size_ = 0;
  int64_t stored_ = 0;
  size_t staged_ = 0;
  std::vector<iovec> borrowed_;
  /// It spares a small file the mapping and clearing of a huge page.
  std::array<uint8_t, 64 * kKiB> small_stage_;
  /// With direct writes, one is filled while the other is written.
  std::array<Stage, 2> large_stages_;
  size_t current_ = 0;
  /// Of each large stage.
  std::unique_ptr<Writes> direct_writes_;
};

}  // namespace headrace::io
