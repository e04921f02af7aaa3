#include "headrace/loader/meter.h"

#include <algorithm>

namespace headrace {
namespace {

// A consumer that waits for less than this share of its time is the bottleneck itself.
constexpr int64_t kWaitingPercent = 5;

double in_seconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) * 1e-9; }

}  // namespace

void DeliveryMeter::note_wait(int64_t nanoseconds, bool is_first) {
  (is_first ? first_waits_ : later_waits_) += nanoseconds;
  current_wait_ += nanoseconds;
}

void DeliveryMeter::note_arrival(bool is_first) {
  const int64_t now = now_nanoseconds();
  if (!is_first) running_ += now - last_arrival_;
  last_arrival_ = now;
  is_first_batch_ = is_first;
}

LoaderStatistics DeliveryMeter::report(const Delivery& current, const StageCounters& stages) const {
  LoaderStatistics report;
  report.batches = batches_;
  report.rows = rows_;
  report.bytes_delivered = bytes_ + current.bytes_taken();
  report.bytes_read = stages.storage.bytes.value();
  report.read_requests = stages.storage.requests.value();
  report.bytes_downloaded = stages.storage.downloaded_bytes.value();
  report.read_retries = stages.storage.retries.value();
  report.read_latencies = stages.storage.latencies.buckets();
  report.wait_latencies = waits_.buckets();
  report.seconds = {{"storage", in_seconds(stages.storage.nanoseconds.value())},
                    {"metadata", in_seconds(stages.metadata.value())},
                    {"decode", in_seconds(stages.decode.value())},
                    {"shuffle", in_seconds(stages.shuffle.value())},
                    {"view", in_seconds(stages.view.value())},
                    {"tokenize", in_seconds(stages.tokenize.value())},
                    {"pack", in_seconds(stages.pack.value())},
                    {"features", in_seconds(stages.features.value())}};
  const auto slowest = std::ranges::max_element(report.seconds, {}, [](const auto& stage) { return stage.second; });
  report.bottleneck = later_waits_ * 100 <= running_ * kWaitingPercent ? "consumer" : slowest->first;
  report.seconds["waiting"] = in_seconds(first_waits_ + later_waits_);
  return report;
}

}  // namespace headrace
