#include "headrace/io/mapped_file.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <string_view>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/io/bus_error.h"
#include "headrace/io/descriptor.h"

namespace headrace::io {
namespace {

MappedFiles*& files_of_this_thread() {
  thread_local MappedFiles* files = nullptr;  // NOLINT(*-non-const-global-variables)
  return files;
}

// The bare call is safe in a signal handler, and sanitizers do not take it for a write that races with the readers.
bool map_over(uint8_t* start, int64_t size, int flags, int descriptor) {
  return syscall(SYS_mmap, start, size, int64_t{PROT_READ | PROT_WRITE}, int64_t{MAP_PRIVATE | MAP_FIXED | flags},
                 int64_t{descriptor}, int64_t{0}) != -1;
}

// For a signal handler.
void explain_bus_error(std::string_view path) {
  const auto print = [](std::string_view text) { return write(STDERR_FILENO, text.data(), text.size()); };
  print("headrace: ");
  for (const char byte : path) print(byte >= ' ' && byte <= '~' ? std::string_view(&byte, 1) : "?");
  print(": the file was cut short, or cannot be read, while a batch that maps it is in use\n");
  print("hint: a loader with io=\"pread\" delivers copies\n");
}

}  // namespace

class MappedFile::Mapping final : public BusErrorListener {
 public:
  Mapping(std::shared_ptr<MappedFile> file, std::shared_ptr<uint8_t> data, int64_t size)
      : file_(std::move(file)),
        data_(std::move(data)),
        size_(size),
        // Kernels read their slack from the rest of the last page, which faults with it.
        watch_({data_.get(), data_.get() + round_up(size, page_bytes_)}, *this) {}

  bool is_watched() const { return watch_.is_active(); }
  uint8_t* data() const { return data_.get(); }
  Bytes bytes() const { return {data(), static_cast<size_t>(size_)}; }

  bool repair(uint8_t* address) noexcept override {
    const MappedFiles* files = files_of_this_thread();
    if (files != nullptr && files->contains(*file_)) {
      const int64_t page = round_down(address - data(), page_bytes_);
      // These come first, since other threads may read the zeros at once.
      file_->is_torn_ = true;
      for (int64_t known = zeros_start_; page < known && !zeros_start_.compare_exchange_weak(known, page);) {
      }
      for (int64_t known = zeros_end_; page >= known && !zeros_end_.compare_exchange_weak(known, page + page_bytes_);) {
      }
      if (map_over(data() + page, page_bytes_, MAP_ANONYMOUS, -1)) return true;
    }
    if (!is_explained_.test_and_set()) explain_bus_error(file_->path());
    return false;
  }

  /// Every page of an empty file faults.
  void remove_zeros() const {
    const int64_t start = zeros_start_;
    const int64_t end = zeros_end_;
    if (start >= end) return;
    const int empty = memfd_create("headrace-torn", MFD_CLOEXEC);
    if (empty < 0) return;
    map_over(data() + start, end - start, MAP_NORESERVE, empty);
    close(empty);
  }

 private:
  std::shared_ptr<MappedFile> file_;
  std::shared_ptr<uint8_t> data_;
  int64_t size_;
  int64_t page_bytes_ = sysconf(_SC_PAGESIZE);
  std::atomic<int64_t> zeros_start_ = INT64_MAX;
  std::atomic<int64_t> zeros_end_ = 0;
  std::atomic_flag is_explained_;
  BusErrorWatch watch_;
};

std::shared_ptr<uint8_t> MappedFile::watch(std::shared_ptr<uint8_t> mapping, int64_t size) {
  if (!mapping) return nullptr;
  const auto watched = std::make_shared<Mapping>(shared_from_this(), std::move(mapping), size);
  if (!watched->is_watched()) return nullptr;
  was_mapped_ = true;
  const std::scoped_lock lock(mutex_);
  std::erase_if(mappings_, [](const std::weak_ptr<Mapping>& known) { return known.expired(); });
  mappings_.push_back(watched);
  return {watched, watched->data()};
}

std::vector<std::shared_ptr<MappedFile::Mapping>> MappedFile::held_mappings() const {
  std::vector<std::shared_ptr<Mapping>> held;
  const std::scoped_lock lock(mutex_);
  for (const std::weak_ptr<Mapping>& known : mappings_) {
    if (std::shared_ptr<Mapping> mapping = known.lock()) held.push_back(std::move(mapping));
  }
  return held;
}

// The mark alone would not do: a cut leaves zeros in the rest of its page, and a rewrite raises no signal at all.
void MappedFile::check() const {
  check_unchanged(status_);
  if (is_torn_) {
    throw Error(ErrorKind::Io, "cannot read: the system could not bring in a page of it",
                "check the disk or the mount, and whether something is writing to the file");
  }
}

bool MappedFiles::contains(const MappedFile& file) const {
  // The latest is the likeliest.
  return std::ranges::any_of(std::views::reverse(files_), [&](const auto& known) { return known.get() == &file; });
}

void MappedFiles::add(MappedFile& file) {
  if (!contains(file)) files_.push_back(file.shared_from_this());
}

void MappedFiles::add(const MappedFiles& others) {
  for (const std::shared_ptr<MappedFile>& file : others.files_) add(*file);
}

void MappedFiles::keep_if(const std::function<bool(Bytes mapping)>& is_in_use) {
  std::erase_if(files_, [&](const std::shared_ptr<MappedFile>& file) {
    return std::ranges::none_of(file->held_mappings(), is_in_use, &MappedFile::Mapping::bytes);
  });
}

void MappedFiles::check() const {
  for (const std::shared_ptr<MappedFile>& file : files_) at_place([&] { file->check(); }, file->path());
}

MappedReading::MappedReading(MappedFiles& files)
    : files_(files), outer_(std::exchange(files_of_this_thread(), &files)) {
  if (!files.empty()) catch_bus_errors();
}

MappedReading::~MappedReading() {
  files_of_this_thread() = outer_;
  for (const std::shared_ptr<MappedFile>& file : files_.files_) {
    if (!file->is_torn()) continue;
    for (const auto& mapping : file->held_mappings()) mapping->remove_zeros();
  }
}

bool MappedReading::admit(MappedFile& file) {
  MappedFiles* files = files_of_this_thread();
  if (files == nullptr) return false;
  if (files->empty()) catch_bus_errors();
  files->add(file);
  return true;
}

void read_in_place(const std::function<void()>& action, MappedFiles files) {
  try {
    const MappedReading reading(files);
    action();
  } catch (const Error&) {
    files.check();
    throw;
  }
  files.check();
}

}  // namespace headrace::io
