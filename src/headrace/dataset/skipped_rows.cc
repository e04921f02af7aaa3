#include "headrace/dataset/skipped_rows.h"

#include "headrace/base/hash.h"

namespace headrace {
namespace {

constexpr size_t kMostMessages = 10;

}  // namespace

void SkippedRows::take(const Error& error, int64_t rows) {
  if (limit_ == 0 || error.kind() != ErrorKind::Corrupt) throw Error(error);
  const uint64_t place = hash_bytes(as_bytes(error.message()));
  const std::scoped_lock lock(mutex_);
  if (seen_.contains(place)) return;
  if (rows > limit_ - count_) {
    throw Error(error.kind(), concat(error.message(), "; that is more bad rows than skip_bad=", limit_, " allows"),
                "repair the data, or raise skip_bad");
  }
  seen_.insert(place);
  count_ += rows;
  if (messages_.size() < kMostMessages) messages_.push_back(error.message());
}

int64_t SkippedRows::count() const {
  const std::scoped_lock lock(mutex_);
  return count_;
}

std::vector<std::string> SkippedRows::messages() const {
  const std::scoped_lock lock(mutex_);
  return messages_;
}

}  // namespace headrace
