#include "headrace/io/remote_storage.h"

#include <algorithm>
#include <utility>

#include "headrace/base/per_process.h"
#include "headrace/io/local_storage.h"
#include "headrace/io/remote_session.h"
#include "headrace/io/url.h"

namespace headrace {
namespace {

// Somebody is waiting to hear that the endpoint is wrong, whereas a download has a long run to lose.
constexpr int kMostLookupAttempts = 6;

template <class Result>
class Lookup final : public io::Request {
 public:
  using Question = Result (RemoteStore::*)(const std::string&) const;

  Lookup(std::shared_ptr<io::RequestQueue> queue, Question question, std::string url)
      : queue_(std::move(queue)), question_(question), url_(std::move(url)) {}

  Result answer;

 private:
  void run() override {
    const RemoteStore& store = queue_->store();
    queue_->with_retries(std::min(store.attempts(), kMostLookupAttempts), [&] { answer = (store.*question_)(url_); });
  }

  std::shared_ptr<io::RequestQueue> queue_;
  Question question_;
  std::string url_;
};

class RemoteStorage final : public Storage {
 public:
  explicit RemoteStorage(std::shared_ptr<const RemoteStore> store) : store_(std::move(store)) {}

  std::optional<FileStatus> stat(const std::string& path) const override {
    if (!is_url(path)) return local_->stat(path);
    if (auto known = memory()->status(path)) return *std::move(known);
    const auto status = at_place([&] { return look_up(&RemoteStore::stat, path); }, "cannot open ", path);
    memory()->add_status(path, status);
    return status;
  }

  std::vector<FileStatus> list(const std::string& folder) const override {
    if (!is_url(folder)) return local_->list(folder);
    if (auto known = memory()->listing(folder)) return *std::move(known);
    auto entries = at_place([&] { return look_up(&RemoteStore::list, folder); }, "cannot list ", folder);
    std::ranges::sort(entries, {}, &FileStatus::path);
    memory()->add_listing(folder, entries);
    return entries;
  }

  bool is_remote(const FileStatus& file) const override { return is_url(file.path); }

  std::unique_ptr<ReadSession> start_reading(ReadOptions options) const override {
    return io::start_remote_session(store_, memory(), std::move(options));
  }

 private:
  // On a thread of its own, so that the caller can stop waiting.
  template <class Result>
  Result look_up(Result (RemoteStore::*question)(const std::string&) const, const std::string& url) const {
    const io::OwnedQueue queue(store_, nullptr);
    const auto lookup = std::make_shared<Lookup<Result>>(*queue, question, url);
    queue->submit(lookup);
    queue->wait(lookup);
    return std::move(lookup->answer);
  }

  const std::shared_ptr<io::RemoteMemory>& memory() const {
    return memory_.get([] { return std::make_shared<io::RemoteMemory>(); });
  }

  std::shared_ptr<const RemoteStore> store_;
  std::shared_ptr<const Storage> local_ = local_storage();
  mutable PerProcess<std::shared_ptr<io::RemoteMemory>> memory_;
};

}  // namespace

std::shared_ptr<const Storage> remote_storage(std::shared_ptr<const RemoteStore> store) {
  return std::make_shared<RemoteStorage>(std::move(store));
}

}  // namespace headrace
