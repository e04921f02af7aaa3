#include "headrace/loader/scan/plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "headrace/base/error.h"
#include "headrace/base/hash.h"
#include "headrace/dataset/portion_queue.h"
#include "headrace/loader/sizing.h"
#include "headrace/order/fractions.h"
#include "headrace/order/schedule.h"
#include "headrace/token/documents.h"
#include "headrace/token/layouts.h"

namespace headrace {
namespace {

// Every rank reads all of it, at a few hundred megabytes a second for each core.
constexpr int64_t kMostCountedBytes = 4'000'000'000;
constexpr double kWeightScale = 0x1p40;
constexpr double kMostRepeats = 0x1p20;
// After this many steps, a pattern of streams starts again.
constexpr int64_t kPatternSteps = int64_t{1} << 20;
// A portion's bytes and its decoded rows.
constexpr int64_t kPortionBytes = 2 * kMiB;
constexpr int64_t kThreadBytes = 16 * kMiB;
// Tokenizing takes about this many times as long as decompressing.
constexpr int64_t kPackersForReader = 4;
constexpr int64_t kMostSharedPortions = 256;

/// Methods other than "random" follow a pattern of whole rows, which must be known without reading.
void check_batching(const ScanPlan& plan) {
  if (plan.streams.size() == 1 || plan.settings.batching == Batching::Random) return;
  const std::string method = concat("batching=\"", name_of(plan.settings.batching), "\"");
  if (!plan.has_proportions) {
    throw Error(ErrorKind::Usage, concat(method, " needs proportions, since these streams' rows are not counted"),
                "give every stream a proportion");
  }
  if (plan.settings.pack && !plan.settings.pack->weighs_tokens) {
    throw Error(ErrorKind::Usage, concat(method, " deals out whole rows, so it cannot weigh documents"),
                "pass weights=\"tokens\" to Pack");
  }
}

void check_mix(const ScanPlan& plan) {
  if (plan.settings.epochs > INT32_MAX || plan.settings.steps > INT64_MAX / plan.batches_in_step()) {
    throw Error(ErrorKind::Usage, "epochs or steps is too large", "pass epochs=None for an endless loop");
  }
  check_batching(plan);
  for (const ScanStream& stream : plan.streams) {
    const Weight& weight = stream.given.weight;
    if (weight.repeat > kMostRepeats) fail(ErrorKind::Usage, stream.label, ": its repeat is too large");
    if (stream.line.bytes() == 0 && (weight.proportion > 0 || weight.choose > 0)) {
      fail(ErrorKind::Usage, stream.label, " has a weight, but no rows");
    }
  }
}

std::vector<ScanStream> lay_out_streams(const std::vector<Stream>& given, const LoaderSettings& settings,
                                        int64_t lanes) {
  std::shared_ptr<const Schema> shared_schema;
  std::vector<std::vector<uint32_t>> places;
  if (settings.pack) {
    shared_schema = std::make_shared<const Schema>(layout_schema(*settings.pack));
    for (size_t i = 0; i < given.size(); ++i) {
      const auto find = [&] { return DocumentEncoder::find_column(*settings.pack, *given[i].schema()); };
      places.push_back({static_cast<uint32_t>(at_place(find, label_of(given, i)))});
    }
  } else if (given.size() > 1 && mixes_within_batches(settings.batching)) {
    MatchedColumns matched = match_stream_columns(given);
    shared_schema = std::make_shared<const Schema>(std::move(matched.schema));
    places = std::move(matched.places);
  } else {
    for (const Stream& stream : given) {
      std::vector<uint32_t>& all = places.emplace_back(stream.schema()->fields.size());
      std::iota(all.begin(), all.end(), 0);
    }
  }
  std::vector<ScanStream> streams;
  for (size_t i = 0; i < given.size(); ++i) {
    const Stream& stream = given[i];
    const auto key = settings.shuffle == Shuffle::None ? std::nullopt : std::optional(hash_combine(settings.seed, i));
    streams.push_back({stream, label_of(given, i),
                       stream.name ? std::make_shared<const std::string>(*stream.name) : nullptr,
                       ByteLine(scan_extents(stream.dataset), key, lanes), stream.dataset.is_remote(),
                       shared_schema ? shared_schema : stream.schema(), std::move(places[i])});
  }
  return streams;
}

std::vector<int64_t> weights_of(const ScanPlan& plan) {
  double total = 0;
  for (const ScanStream& stream : plan.streams) total += stream.given.weight.proportion.value_or(1);
  if (!std::isnormal(total)) fail(ErrorKind::Usage, "the streams' proportions must have a positive, finite sum");
  if (plan.streams.size() == 1) return {1};
  std::vector<int64_t> weights;
  for (const ScanStream& stream : plan.streams) {
    const auto& [proportion, repeat, choose] = stream.given.weight;
    if (proportion) {
      weights.push_back(std::llround(*proportion / total * kWeightScale));
    } else {
      const auto rows =
          static_cast<double>(choose ? *choose : std::max<int64_t>(nominal_rows(stream.given.dataset), 1));
      weights.push_back(std::llround(std::min(std::ceil(rows * repeat.value_or(1)), kWeightScale)));
    }
  }
  return weights;
}

ScanSizes choose_sizes(const ScanPlan& plan) {
  const int64_t readers = plan.order.lanes * std::ssize(plan.streams);
  ScanSizes sizes;
  if (plan.is_shuffled()) sizes.tracks = std::clamp<int64_t>(64 / readers, 2, 8);
  if (plan.order.shuffle == Shuffle::Rows) sizes.window_portions = std::clamp<int64_t>(256 / readers, 4, 32);
  if (const std::optional<PackSettings>& pack = plan.settings.pack) {
    sizes.group_rows = pack->method == Packing::FirstFit ? pack->open_rows.value_or(plan.order.lane_slots())
                                                         : choose_group_rows(pack->row_length, readers);
  }
  return sizes;
}

int64_t window_portions(const ScanPlan& plan, const ScanStream& stream) {
  if (plan.order.shuffle_window == 0) return plan.sizes.window_portions;
  const int64_t rows = std::max<int64_t>(estimate_rows(stream.given.dataset), 1);
  const int64_t window = std::min(plan.order.shuffle_window / std::ssize(plan.streams), rows / plan.order.lanes);
  return 1 + part_start(window, rows, stream.line.bytes()) / kMiB;
}

int64_t least_memory(const ScanPlan& plan) {
  const std::optional<PackSettings>& pack = plan.settings.pack;
  const int64_t row_bytes = pack ? pack->row_length * int64_t{sizeof(TokenId)} : 0;
  int64_t lane_bytes = 0;
  for (const ScanStream& stream : plan.streams) {
    const int64_t portions = window_portions(plan, stream) * (pack ? 1 : 2) + plan.sizes.tracks;
    // A small share cannot fill them, however well it is compressed.
    const int64_t whole_share = 16 * ceil_div(stream.line.bytes(), plan.order.lanes);
    lane_bytes += std::min(portions * kPortionBytes + 2 * plan.sizes.group_rows * row_bytes, whole_share);
  }
  // Three steps, of up to six arrays.
  return plan.seat.lanes() * lane_bytes + 18 * plan.seat.slots.size() * row_bytes + kThreadBytes;
}

void spend_memory(ScanPlan& plan) {
  const int64_t minimum = least_memory(plan);
  plan.budget = wanted_budget(plan.settings, minimum);
  int64_t spare = plan.budget - minimum;
  if (spare < 0) {
    throw Error(ErrorKind::Usage, concat("memory is too small: these settings need at least ", describe_size(minimum)),
                plan.seat.lanes() > 1 ? "raise memory, or use fewer lanes" : "raise memory");
  }
  plan.threads = static_cast<int>(std::min(wanted_threads(plan.settings), 1 + spare / 2 / kThreadBytes));
  spare -= (plan.threads - 1) * kThreadBytes;
  const int64_t tracks = plan.seat.lanes() * std::ssize(plan.streams) * plan.sizes.tracks;
  const bool is_remote = std::ranges::any_of(plan.streams, &ScanStream::is_remote);
  const int64_t wanted = std::max(ceil_div(std::max(2 * plan.threads, is_remote ? 16 : 0), tracks),
                                  ceil_div(plan.sizes.window_portions, plan.sizes.tracks));
  plan.track_depth = std::min(wanted, 1 + spare / tracks / kPortionBytes);
  spare -= (plan.track_depth - 1) * tracks * kPortionBytes;
  plan.compressed_files = ceil_div(plan.threads, tracks * (plan.settings.pack ? kPackersForReader : 1));
  plan.early_portions =
      std::min(PortionQueue::early_portions_for(plan.compressed_files), spare / 2 / tracks / kPortionBytes);
  spare -= plan.early_portions * tracks * kPortionBytes;
  if (is_remote) plan.remote_ahead_bytes = remote_burst_bytes(plan.settings, spare) / tracks;
}

}  // namespace

ScanPlan ScanPlan::make(const std::vector<Stream>& streams, const LoaderSettings& settings, const SavedState* saved) {
  check_streams(streams);
  ScanPlan plan{.settings = settings,
                .order = saved != nullptr ? saved->order : choose_slots(settings, streams.size())};
  OrderSettings& order = plan.order;
  plan.streams = lay_out_streams(streams, settings, order.lanes);
  plan.seat = Seat(order, settings.world.rank, 1, settings.world.size);
  plan.has_proportions = streams.size() > 1 && streams[0].weight.proportion;
  plan.is_endless = settings.steps || !settings.epochs || plan.has_proportions;
  check_mix(plan);
  if (saved == nullptr) {
    order.shuffle_window = settings.shuffle_window.value_or(0);
    order.phases = {{.rows = weights_of(plan)}};
    for (Windowing& windowing : order.windowings)
      windowing.window_rows = ceil_div(order.shuffle_window, std::ssize(streams));
  }
  plan.sizes = saved != nullptr && saved->scan ? saved->scan->sizes : choose_sizes(plan);
  if (plan.has_proportions && order.batching != Batching::Random) {
    for (const Phase& phase : order.phases) {
      plan.patterns.emplace_back(order, apportion(kPatternSteps * order.global_batch_size, phase.rows));
    }
  }
  plan.run = hash_combine(hash_combine(plan.is_shuffled() ? order.seed : 0, order.global_batch_size),
                          hash_combine(order.lanes, streams[0].dataset.fingerprint()));
  spend_memory(plan);
  return plan;
}

// Each of n lanes holds an nth of what the budget gives it. A lane that fills a window or a group runs ahead by as
// much.
int64_t ScanPlan::shared_portions(const ScanStream& stream, size_t file) const {
  const int64_t share = ceil_div(stream.line.bytes(), order.lanes);
  const int64_t sharers = std::min(seat.lanes(), ceil_div(stream.given.dataset.file(file).size, share));
  if (sharers < 2) return 0;
  const int64_t group_bytes =
      settings.pack ? sizes.group_rows * settings.pack->row_length * int64_t{sizeof(TokenId)} : 0;
  const int64_t lead = 2 * (window_portions(*this, stream) + ceil_div(group_bytes, kMiB)) + track_depth + 1;
  return std::min(sharers * lead, kMostSharedPortions);
}

void ScanPlan::check_countable() const {
  double bytes = 0;
  for (const ScanStream& stream : streams) {
    bytes += static_cast<double>(stream.line.bytes()) * stream.given.weight.repeat.value_or(1);
  }
  if (bytes <= kMostCountedBytes) return;
  throw Error(ErrorKind::Usage,
              concat("the steps in an epoch are not known without reading all ", describe_size(std::llround(bytes)),
                     " of the data, and at most ", describe_size(kMostCountedBytes), " is read to count them"),
              "pass steps= or epochs=None, which start at once; or write the rows out with `headrace tokenize` or "
              "`headrace convert`; or, for uncompressed files without pack, where or map, run `headrace index`");
}

}  // namespace headrace
