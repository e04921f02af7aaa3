#include "headrace/loader/scan/track.h"

#include <utility>

namespace headrace {
namespace {

std::unique_ptr<Scanner> open_leg(Crew& crew, const ScanRoute& route, size_t leg) {
  check_running();
  const ScopedTimer timer(crew.counters().metadata);
  return route.start(leg);
}

void decode_portion(Crew& crew, size_t stream, DecodedPortion& decoded) {
  const auto& view = crew.plan().streams[stream].given.view;
  decoded.rows = decoded.portion->decode(*crew.resources().skipped[stream]);
  decoded.viewed_file = decoded.portion->viewed_file();
  // A block's cursor, like a view, may pass on memory that it shares.
  decoded.owns_rows = !decoded.portion->records().empty() && decoded.viewed_file == nullptr && !view;
  decoded.portion->release();
  decoded.stored_rows = decoded.rows.rows;
  if (!view || decoded.stored_rows == 0) return;
  const ScopedTimer timer(crew.counters().view);
  decoded.has_stored_rows = view->keeps_rows();
  decoded.rows = view->apply(decoded.rows, crew.pool());
}

/// Gives the pool every step that there is room for. Each does so again once its scanner has moved.
void submit_steps(const std::shared_ptr<PortionQueue>& queue, ThreadPool& readers, StageCounters& counters) try {
  while (PortionQueue::Step* step = queue->claim()) {
    readers.submit([queue, step, &readers, &counters] {
      const ScopedTimer timer(counters.decode);
      queue->run(step, [&] { submit_steps(queue, readers, counters); });
    });
  }
} catch (...) {
  queue->close(std::current_exception());
}

}  // namespace

Track::Track(Crew& crew, size_t stream, std::vector<ScanLeg> legs, TrackMark start)
    : crew_(crew), readers_(crew.readers(stream)), mark_(start) {
  if (start.stretch < std::ssize(legs)) legs[start.stretch].options.first_portion = start.portion;
  ScanRoute route(crew.plan().streams[stream].given.dataset, std::move(legs), crew.session(stream), crew.pool(),
                  crew.plan().remote_ahead_bytes);
  queue_ = std::make_shared<PortionQueue>(
      std::move(route), start.stretch, [&crew](const ScanRoute& own, size_t leg) { return open_leg(crew, own, leg); },
      [&crew, stream](DecodedPortion& decoded) { decode_portion(crew, stream, decoded); });
  request(crew.paced(crew.plan().track_depth));
}

Track::~Track() { queue_->close(); }

void Track::request(int64_t depth) {
  const ScanPlan& plan = crew_.plan();
  const bool starts_early = crew_.reads_ahead() && plan.early_portions > 0;
  queue_->reach_at_least({depth, plan.compressed_files, starts_early ? crew_.paced(plan.early_portions) : 0});
  submit_steps(queue_, readers_, crew_.counters());
}

std::shared_ptr<const DecodedPortion> Track::pop() {
  const ScanPlan& plan = crew_.plan();
  const bool fills_first_window = !crew_.reads_ahead() && plan.sizes.window_portions > 1;
  request(fills_first_window ? 1 : crew_.paced(plan.track_depth) + 1);
  for (check_running(); !queue_->is_ready(kStopCheckInterval);) check_running();
  std::shared_ptr<const DecodedPortion> decoded = queue_->pop();
  if (decoded) mark_ = {decoded->leg, decoded->number + 1};
  return decoded;
}

}  // namespace headrace
