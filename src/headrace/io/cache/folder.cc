#include "headrace/io/cache/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <memory>

#include "headrace/base/error.h"

namespace headrace::io::cache {
namespace {

// The number is the format's version.
constexpr const char* kOwnFolder = "headrace-cache-1";

void create_folder(const std::filesystem::path& path) {
  const auto create = [&] { return mkdir(path.c_str(), 0700) == 0 || errno == EEXIST; };
  if (create()) return;
  if (errno == ENOENT && path.has_parent_path()) {
    create_folder(path.parent_path());
    if (create()) return;
  }
  const int code = errno;
  throw Error(ErrorKind::Io, concat("cannot create it: ", std::generic_category().message(code)),
              "name another folder with cache=headrace.Cache(path), or pass cache=False");
}

void check_private(const struct stat& status, mode_t forbidden, const std::string& hint) {
  if (!S_ISDIR(status.st_mode)) throw Error(ErrorKind::Usage, "it is not a folder");
  if (status.st_uid != geteuid()) throw Error(ErrorKind::Usage, "it belongs to another user", hint);
  const mode_t granted = status.st_mode & forbidden;
  if ((granted & (S_IWGRP | S_IWOTH)) != 0) throw Error(ErrorKind::Usage, "other users can write to it", hint);
  if (granted != 0) throw Error(ErrorKind::Usage, "other users have access to it", hint);
}

}  // namespace

Folder::Folder(const std::string& path) {
  create_folder(path);
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) fail_system("examine it", errno);
  // Many systems give each user a group, and let that group write to every new folder.
  const mode_t writing = status.st_gid == getegid() ? S_IWOTH : S_IWOTH | S_IWGRP;
  check_private(status, writing, "name a new folder inside it, which will be made private");

  const std::filesystem::path own = std::filesystem::path(path) / kOwnFolder;
  const auto open_own = [&] {
    create_folder(own);
    folder_ = LockFile::open(AT_FDCWD, own.c_str(), O_RDONLY | O_DIRECTORY).value_or(LockFile());
    if (!folder_.is_open() || fstat(number(), &status) != 0) fail_system("open it", errno);
    check_private(status, S_IRWXG | S_IRWXO, concat("delete ", own.native()));
  };
  at_place(open_own, kOwnFolder);
}

std::vector<std::string> Folder::list() const {
  const auto close_listing = [](DIR* listing) { closedir(listing); };
  const int copy = openat(number(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const std::unique_ptr<DIR, decltype(close_listing)> listing(copy < 0 ? nullptr : fdopendir(copy));
  if (!listing) fail_system("list it", errno);
  std::vector<std::string> names;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this listing.
  while (const dirent* entry = readdir(listing.get())) names.emplace_back(entry->d_name);
  return names;
}

bool Folder::remove(const std::string& name) const {
  return unlinkat(number(), name.c_str(), 0) == 0 || errno == ENOENT;
}

}  // namespace headrace::io::cache
