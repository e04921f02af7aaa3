#include "headrace/loader/sessions.h"

#include <utility>

namespace headrace {
namespace {

constexpr int kFetcherThreads = 4;

}  // namespace

Sessions::Sessions(ReadOptions options) : options_(std::move(options)), fetchers_("headrace-read", kFetcherThreads) {
  options_.in_background = [this](std::function<void()> job) { fetchers_.submit(std::move(job)); };
}

void Sessions::add(const Dataset& dataset) {
  std::unique_ptr<ReadSession>& session = sessions_[&dataset.storage()];
  if (!session) session = dataset.storage().start_reading(options_);
}

void Sessions::cancel() {
  for (const auto& [storage, session] : sessions_) session->cancel();
}

}  // namespace headrace
