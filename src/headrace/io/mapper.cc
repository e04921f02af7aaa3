#include "headrace/io/mapper.h"

#include <sys/mman.h>

#include <algorithm>
#include <mutex>
#include <span>
#include <vector>

#include "headrace/base/process.h"
#include "headrace/io/alignment.h"

namespace headrace::io {
namespace {

using Addresses = std::span<uint8_t>;

void unmap(Addresses addresses) { munmap(addresses.data(), addresses.size()); }

}  // namespace

class Mapper::Dropped {
 public:
  void add(Addresses addresses) {
    if (owner_.is_current()) {
      const std::scoped_lock lock(mutex_);
      if (is_collected_) {
        waiting_.push_back(addresses);
        return;
      }
    }
    unmap(addresses);
  }

  void collect_part(int64_t bytes) {
    if (!owner_.is_current()) return;
    Addresses taken;
    {
      const std::scoped_lock lock(mutex_);
      if (waiting_.empty()) return;
      Addresses& last = waiting_.back();
      taken = last.first(std::min<size_t>(round_up(bytes, kHugePage), last.size()));
      last = last.subspan(taken.size());
      if (last.empty()) waiting_.pop_back();
    }
    unmap(taken);
  }

  void collect(bool will_collect_again) {
    if (!owner_.is_current()) return;
    std::vector<Addresses> taken;
    {
      const std::scoped_lock lock(mutex_);
      taken.swap(waiting_);
      is_collected_ = will_collect_again;
    }
    for (const Addresses addresses : taken) unmap(addresses);
  }

 private:
  OwningProcess owner_;
  std::mutex mutex_;
  std::vector<Addresses> waiting_;
  bool is_collected_ = true;
};

Mapper::Mapper() : dropped_(std::make_shared<Dropped>()) {}

Mapper::~Mapper() { dropped_->collect(false); }

void Mapper::unmap_dropped() { dropped_->collect(true); }

void Mapper::unmap_dropped(int64_t bytes) { dropped_->collect_part(bytes); }

std::shared_ptr<uint8_t> Mapper::map(const Descriptor& file, ByteRange range) {
  // Only some kernels and file systems align a mapping themselves, so it is placed inside a larger reservation.
  // At least a page of that follows it, which kernels may read as they do a pooled buffer's slack.
  const size_t reserved_size = range.size + kHugePage;
  void* start = mmap(nullptr, reserved_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  const Addresses reserved(static_cast<uint8_t*>(start), reserved_size);
  uint8_t* data = align_up(reserved.data(), kHugePage);
  if (mmap(data, range.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED, file.number(),
           range.offset) == MAP_FAILED) {
    unmap(reserved);
    return nullptr;
  }
  return {data, [dropped = dropped_, reserved](uint8_t* /*data*/) { dropped->add(reserved); }};
}

bool touch_page(uint8_t* page) {
  // MADV_POPULATE_READ, which older headers lack.
  constexpr int kPopulateRead = 22;
  return madvise(page, kPage, kPopulateRead) == 0;
}

}  // namespace headrace::io
