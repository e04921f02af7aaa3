#include "headrace/loader/scan/window_reader.h"

#include <algorithm>
#include <cmath>

#include "headrace/base/error.h"
#include "headrace/base/random.h"
#include "headrace/order/fractions.h"

namespace headrace {
namespace {

void permute(RowWindow& window) {
  window.order.reserve(window.rows);
  for (uint32_t part = 0; part < window.parts.size(); ++part) {
    for (uint32_t row = 0; row < window.parts[part]->rows.rows; ++row) window.order.push_back({part, row});
  }
  Random{window.pass_key, static_cast<uint64_t>(window.start.rows_in_pass)}.shuffle(std::span(window.order));
}

}  // namespace

WindowReader::WindowReader(Crew& crew, ShareKey key, ReadMark start)
    : crew_(crew), plan_(crew.plan()), stream_(plan_.streams[key.stream]), key_(key), mark_(std::move(start)) {
  if (const std::optional<int64_t> choose = stream_.given.weight.choose) {
    quota_ = part_start(key.lane + 1, plan_.order.lanes, *choose) - part_start(key.lane, plan_.order.lanes, *choose);
  }
  mark_.row = mark_.token = 0;
  open_pass();
}

// A fraction of a pass goes on where that of the epoch before left off.
std::vector<Stretch> WindowReader::stretches_of_pass() const {
  constexpr int64_t kWhole = Stretch::kWhole;
  const double left = stream_.given.weight.repeat.value_or(1e18) - static_cast<double>(mark_.pass);
  const int64_t length = std::llround(std::clamp(left, 0.0, 1.0) * kWhole);
  const bool rotates = plan_.is_shuffled() && length < kWhole;
  const auto begin = static_cast<int64_t>(rotates ? wide(key_.epoch + mark_.round) * wide(length) % kWhole : 0);
  const int64_t lane = (key_.lane + mark_.borrowed) % plan_.order.lanes;
  const int64_t tracks = plan_.sizes.tracks;
  std::vector<Stretch> stretches = stream_.line.share(lane, begin, std::min(begin + length, kWhole), tracks);
  if (begin + length > kWhole) {
    std::ranges::copy(stream_.line.share(lane, 0, begin + length - kWhole, tracks), std::back_inserter(stretches));
  }
  return stretches;
}

void WindowReader::open_pass() {
  pass_key_ = plan_.order.seed;
  for (const int64_t part : {key_.epoch, key_.lane, static_cast<int64_t>(key_.stream), mark_.round, mark_.pass}) {
    pass_key_ = hash_combine(pass_key_, part);
  }
  std::vector<Stretch> stretches = stretches_of_pass();
  Random random{pass_key_};
  if (plan_.is_shuffled()) random.shuffle(std::span(stretches));
  const bool has_next_use = plan_.is_endless || plan_.settings.epochs > 1;
  std::vector<std::vector<ScanLeg>> legs(std::clamp<int64_t>(std::ssize(stretches), 1, plan_.sizes.tracks));
  for (size_t i = 0; i < stretches.size(); ++i) {
    ScanLeg& leg = legs[i % legs.size()].emplace_back(stretches[i]);
    leg.options.leaves_blobs = !plan_.settings.pack && !stream_.given.view;
    leg.options.needs_records = false;
    leg.options.shared_portions = plan_.shared_portions(stream_, leg.stretch.file);
    if (leg.options.shared_portions > 0) leg.options.shared_runs = &crew_.shared_runs(key_.stream);
    // A local disk is kept busy by all the tracks together.
    if (!stream_.is_remote) leg.options.ahead_bytes /= std::ssize(legs);
    if (plan_.is_shuffled()) leg.options.shuffle_key = random.next();
    const double place = static_cast<double>(i) / static_cast<double>(stretches.size());
    if (has_next_use) leg.options.next_use = static_cast<double>(key_.epoch + mark_.round + 1) + place;
  }
  mark_.tracks.resize(legs.size());
  mark_.turn %= std::ssize(legs);
  for (size_t i = 0; i < legs.size(); ++i)
    tracks_.emplace_back(crew_, key_.stream, std::move(legs[i]), mark_.tracks[i]);
}

bool WindowReader::is_full(const RowWindow& window) const {
  const int64_t given_rows = plan_.order.windowings[key_.stream].window_rows;
  if (given_rows > 0) return window.rows >= given_rows;
  return std::ssize(window.parts) >= plan_.sizes.window_portions || window.rows >= kMaxRowsTogether;
}

bool WindowReader::gather(RowWindow& window) {
  for (size_t ended = 0; !is_full(window);) {
    std::shared_ptr<const DecodedPortion> part = tracks_[mark_.turn].pop();
    mark_.tracks[mark_.turn] = tracks_[mark_.turn].mark();
    mark_.turn = (mark_.turn + 1) % std::ssize(tracks_);
    if (part) {
      ended = 0;
      window.rows += part->rows.rows;
      window.parts.push_back(std::move(part));
    } else if (++ended == tracks_.size()) {
      return false;
    }
  }
  return true;
}

std::shared_ptr<const RowWindow> WindowReader::next() {
  if (tracks_.empty()) open_pass();
  const auto window = std::make_shared<RowWindow>(RowWindow{.start = mark_, .pass_key = pass_key_});
  const bool goes_on = gather(*window);
  if (plan_.order.shuffle == Shuffle::Rows) {
    const ScopedTimer timer(crew_.counters().shuffle);
    permute(*window);
  }
  // Without a proportion or a quota, the weight is an estimate of stored rows.
  int64_t stored_rows = 0;
  for (const auto& part : window->parts) stored_rows += part->stored_rows;
  const bool weighs_stored_rows = !plan_.has_proportions && quota_ == INT64_MAX && window->rows > 0;
  window->row_cost = weighs_stored_rows ? stored_rows * kUnitCost / window->rows : kUnitCost;

  window->rows = std::clamp<int64_t>(quota_ - mark_.rows_in_round, 0, window->rows);
  mark_.rows_in_round += window->rows;
  mark_.rows_in_pass += window->rows;
  if (!goes_on || mark_.rows_in_round >= quota_) window->ends_round = finish_pass();
  return window;
}

bool WindowReader::finish_pass() {
  tracks_.clear();
  const Weight& weight = stream_.given.weight;
  const bool owes_rows = weight.choose ? mark_.rows_in_round < quota_ : plan_.streams_run_freely() && !weight.repeat;
  ReadMark next{
      .round = mark_.round, .pass = mark_.pass, .borrowed = mark_.borrowed, .rows_in_round = mark_.rows_in_round};
  bool is_over = false;
  if (mark_.rows_in_pass == 0 && owes_rows) {
    if (++next.borrowed >= plan_.order.lanes) {
      throw Error(ErrorKind::Usage, concat(stream_.label, " has no rows, so the loop could never go on"),
                  stream_.given.view ? "its where or map leaves none" : "");
    }
  } else {
    ++next.pass;
    is_over = weight.choose ? !owes_rows : static_cast<double>(next.pass) >= weight.repeat.value_or(1);
  }
  mark_ = is_over ? ReadMark{.round = mark_.round + 1, .borrowed = next.borrowed} : next;
  return is_over;
}

}  // namespace headrace
