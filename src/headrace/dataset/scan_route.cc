#include "headrace/dataset/scan_route.h"

#include <algorithm>
#include <utility>

#include "headrace/dataset/catalog.h"
#include "headrace/dataset/records/line_span.h"
#include "headrace/io/remote_prefetcher.h"
#include "headrace/io/url.h"

namespace headrace {
namespace {

// A scanner that fetches for itself asks for all of this at once, which delays its first rows.
constexpr int64_t kMostScannerAhead = 64 * kMiB;
// With less room, a large file's downloads would be no larger than its scanner's own, and joining them takes memory.
constexpr int64_t kLeastAheadForLargeFiles = 16 * kMiB;

bool has_all_columns(const Dataset& dataset) {
  return dataset.schema()->fields.size() == dataset.catalog()->schema.fields.size();
}

io::Visit visit_of(const Dataset& dataset, const ScanLeg& leg, int64_t ahead_bytes) {
  const auto& [stretch, options] = leg;
  const FileStatus& file = dataset.file(stretch.file);
  const auto visit = [&](ByteRange sure, bool is_in_order = false) {
    return io::Visit{&file, sure, is_in_order, leg.options.next_use, std::min(file.size, kMostScannerAhead)};
  };
  const bool is_sliced = dataset.extent_of(stretch.file).rows != dataset.rows_of(stretch.file);
  if (!dataset.storage().is_remote(file) || is_sliced) return visit({});
  const bool fits = file.size <= std::min(kLargestRequest, ahead_bytes / 2);
  if (!fits && ahead_bytes < kLeastAheadForLargeFiles) return visit({});
  if (!can_be_split(dataset, stretch.file)) {
    return options.shared_runs != nullptr ? visit({}) : visit({0, file.size}, /*is_in_order=*/true);
  }
  if (options.first_portion > 0) return visit({});
  const bool has_lines = dataset.format(stretch.file).records() != nullptr;
  if (has_lines && !options.shuffle_key) {
    const int64_t start = share_of(file.size, stretch.begin);
    const ByteRange own{start, share_of(file.size, stretch.end) - start};
    return own.size == 0 ? visit({}) : visit(LineSpan::with_margins(own, file.size), /*is_in_order=*/true);
  }
  const bool reads_all = stretch.end - stretch.begin == Stretch::kWhole && (has_lines || has_all_columns(dataset));
  return reads_all && fits ? visit({0, file.size}) : visit({});
}

}  // namespace

std::vector<ScanLeg> legs_of(const std::vector<Stretch>& stretches, const ScanOptions& options) {
  std::vector<ScanLeg> legs;
  legs.reserve(stretches.size());
  for (const Stretch stretch : stretches) legs.push_back({stretch, options});
  return legs;
}

ScanRoute::ScanRoute(const Dataset& dataset, std::vector<ScanLeg> legs, ReadSession& session, BufferPool& pool,
                     int64_t remote_ahead_bytes)
    : dataset_(dataset), legs_(std::move(legs)), pool_(pool) {
  std::vector<io::Visit> visits;
  visits.reserve(legs_.size());
  for (ScanLeg& leg : legs_) {
    check_stretch(dataset, leg.stretch);
    const io::Visit& visit = visits.emplace_back(visit_of(dataset, leg, remote_ahead_bytes));
    if (visit.sure.size > 0 || !dataset.storage().is_remote(*visit.file)) continue;
    leg.options.ahead_bytes = std::max(leg.options.ahead_bytes, std::min(remote_ahead_bytes, kMostScannerAhead));
  }
  prefetcher_ = std::make_shared<io::Prefetcher>(std::move(visits), session, pool, remote_ahead_bytes);
}

void ScanRoute::reach(size_t leg) const { prefetcher_->reach(leg); }

std::unique_ptr<Scanner> ScanRoute::start(size_t leg) const {
  return scan(dataset_, legs_[leg].stretch, legs_[leg].options, *prefetcher_->session_for(leg), pool_);
}

}  // namespace headrace
