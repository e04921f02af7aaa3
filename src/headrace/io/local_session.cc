#include "headrace/io/local_session.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "headrace/io/alignment.h"
#include "headrace/io/cached_source.h"
#include "headrace/io/direct_source.h"
#include "headrace/io/mapper.h"
#include "headrace/io/mode_choice.h"

namespace headrace::io {
namespace {

// Neighbouring blocks share a window, because each unmapping interrupts every core that runs one of our threads.
// Only touched pages cost anything, so a window that serves one shuffled block is no dearer than an exact one.
constexpr int64_t kSmallestWindow = 32 * kMiB;

struct SessionResources {
  explicit SessionResources(ReadOptions read_options) : options(std::move(read_options)) {}

  ReadOptions options;
  DescriptorCache descriptors;
  Mapper mapper;
  RingPool rings;
};

class LocalFile final : public MappableFile {
 public:
  LocalFile(const FileStatus& status, SessionResources& session)
      : session_(session),
        handle_(std::make_shared<FileHandle>(status, session.options, session.descriptors)),
        mapped_(std::make_shared<MappedFile>(status)) {
    // A file that cannot be read is reported now, even if it is too short for anyone to try.
    handle_->descriptor();
  }

  int64_t size() const override { return handle_->size(); }
  Buffer read(ByteRange range) override { return handle_->read(range); }
  MappedFile& mapped() override { return *mapped_; }

  std::shared_ptr<ByteSource> fetch(std::vector<ByteRange> ranges, int64_t memory_limit,
                                    NextUse /*next_use*/) override {
    session_.mapper.unmap_dropped();
    RangeSet block(std::move(ranges), size());
    if (block.bytes() == 0) return std::make_shared<CachedSource>(handle_, Window(), nullptr);

    const auto descriptor = handle_->descriptor();
    descriptor->check_unchanged(handle_->status());
    const std::scoped_lock lock(mutex_);
    IoMode mode = session_.options.mode;
    const Residency residency = mode == IoMode::Direct ? Residency::Unknown : probe_.residency_of(*descriptor, block);
    if (mode == IoMode::Auto && residency == Residency::Warm && is_best_copied_whole(block, memory_limit)) {
      return std::make_shared<CachedSource>(handle_, copy_of(block.hull()), nullptr);
    }
    if (mode == IoMode::Auto) mode = choose_mode(*handle_, block, residency, memory_limit);
    if (mode == IoMode::Direct) return std::make_shared<DirectSource>(handle_, session_.rings, block, memory_limit);

    Window window = mode == IoMode::Mmap ? window_over(block.hull(), *descriptor) : Window();
    if (residency == Residency::WarmInHugePages) window.fault_bytes = kHugePage;
    const bool is_warm = residency == Residency::Warm || residency == Residency::WarmInHugePages;
    auto read_ahead = is_warm ? nullptr : std::make_unique<ReadAhead>(*handle_, std::move(block), memory_limit);
    return std::make_shared<CachedSource>(handle_, std::move(window), std::move(read_ahead));
  }

  std::shared_ptr<ByteSource> map_whole() override {
    session_.mapper.unmap_dropped();
    const auto descriptor = handle_->descriptor();
    const Residency residency = ResidencyProbe().residency_of(*descriptor, RangeSet({{0, size()}}, size()));
    if (residency != Residency::Warm && residency != Residency::WarmInHugePages) return nullptr;
    const std::scoped_lock lock(mutex_);
    return std::make_shared<CachedSource>(handle_, window_over({0, size()}, *descriptor), nullptr);
  }

 private:
  Window copy_of(ByteRange range) const {
    const auto copy = std::make_shared<Buffer>(session_.options.pool->allocate(range.size));
    const ScopedTimer timer(handle_->counters().nanoseconds);
    handle_->copy(range, copy->data());
    return {.range = range, .data = {copy, copy->data()}};
  }

  /// Empty if the file cannot be mapped.
  Window window_over(ByteRange needed, const Descriptor& descriptor) {
    std::shared_ptr<uint8_t> data = window_range_.contains(needed) ? window_data_.lock() : nullptr;
    if (!data) {
      window_range_ =
          widen({.offset = needed.offset, .size = std::max(needed.size, kSmallestWindow)}, kHugePage, size());
      data = mapped_->watch(session_.mapper.map(descriptor, window_range_), window_range_.size);
      window_data_ = data;
    }
    if (!data) return {};
    return {.range = window_range_, .data = std::move(data), .mapped = mapped_.get(), .mapper = &session_.mapper};
  }

  SessionResources& session_;
  std::shared_ptr<const FileHandle> handle_;
  std::shared_ptr<MappedFile> mapped_;
  std::mutex mutex_;
  ResidencyProbe probe_;
  /// The latest window, which only its blocks and their buffers keep mapped.
  ByteRange window_range_;
  std::weak_ptr<uint8_t> window_data_;
};

class LocalSession final : public ReadSession {
 public:
  explicit LocalSession(ReadOptions options) : resources_(std::move(options)) {}

  std::shared_ptr<File> open(const FileStatus& file) override { return std::make_shared<LocalFile>(file, resources_); }
  void close_descriptors() override { resources_.descriptors.clear(); }

 private:
  SessionResources resources_;
};

}  // namespace

std::unique_ptr<ReadSession> start_local_session(ReadOptions options) {
  return std::make_unique<LocalSession>(std::move(options));
}

}  // namespace headrace::io
