#include "headrace/loader/whole_file.h"

#include <vector>

namespace headrace {
namespace {

// NOLINTNEXTLINE(misc-multiple-inheritance): the second base only gives it a pointer to itself.
class WholeFile final : public File, public std::enable_shared_from_this<WholeFile> {
 public:
  WholeFile(std::shared_ptr<ByteSource> bytes, BufferPool& pool, std::shared_ptr<void> reservation)
      : reservation_(std::move(reservation)), bytes_(std::move(bytes)), pool_(pool) {}

  int64_t size() const override { return bytes_->size(); }
  Buffer read(ByteRange range) override { return pool_.copy(bytes_->read(range).bytes()); }

  std::shared_ptr<ByteSource> fetch(std::vector<ByteRange> /*ranges*/, int64_t /*memory_limit*/,
                                    NextUse /*next_use*/) override {
    return {shared_from_this(), bytes_.get()};
  }

 private:
  std::shared_ptr<void> reservation_;
  std::shared_ptr<ByteSource> bytes_;
  BufferPool& pool_;
};

}  // namespace

std::shared_ptr<File> WholeFileSession::open(const FileStatus& file) {
  return std::make_shared<WholeFile>(session_.open(file)->fetch({{0, file.size}}, file.size, next_use_), pool_,
                                     reservation_);
}

}  // namespace headrace
