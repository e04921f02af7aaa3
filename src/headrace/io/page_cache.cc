#include "headrace/io/page_cache.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "headrace/base/bytes.h"
#include "headrace/base/error.h"
#include "headrace/io/descriptor.h"

namespace headrace::io {
namespace {

constexpr int64_t kMostSamples = 256;
constexpr int64_t kSamplePages = 64;

// To anyone else, mincore claims that every page is resident.
bool may_ask(const Descriptor& file, const std::string& path) {
  struct stat status = {};
  return (fstat(file.number(), &status) == 0 && status.st_uid == geteuid()) || geteuid() == 0 ||
         faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
}

std::optional<double> sample_residency(std::span<uint8_t> mapping) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t pages = ceil_div(std::ssize(mapping), page);
  const int64_t stride = std::max(kSamplePages, ceil_div(pages, kMostSamples));
  std::vector<unsigned char> flags;
  for (int64_t first = 0; first < pages; first += stride) {
    const int64_t count = std::min(kSamplePages, pages - first);
    flags.resize(flags.size() + count);
    if (mincore(&mapping[first * page], count * page, &flags[flags.size() - count]) != 0) return std::nullopt;
  }
  const auto resident = std::ranges::count_if(flags, [](unsigned char flag) { return (flag & 1) != 0; });
  return static_cast<double>(resident) / static_cast<double>(flags.size());
}

}  // namespace

std::optional<double> cached_share(const std::string& path) {
  const std::optional<FileStatus> status = status_of(path);
  if (!status) fail(ErrorKind::Io, path, ": there is no such file");
  const Descriptor file = at_place([&] { return Descriptor(*status, Access::Buffered); }, path);
  if (!may_ask(file, path)) return std::nullopt;
  void* start = mmap(nullptr, status->size, PROT_READ, MAP_SHARED, file.number(), 0);
  if (start == MAP_FAILED) return std::nullopt;
  const std::optional<double> share =
      sample_residency({static_cast<uint8_t*>(start), static_cast<size_t>(status->size)});
  munmap(start, status->size);
  return share;
}

}  // namespace headrace::io
