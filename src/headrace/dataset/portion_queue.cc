#include "headrace/dataset/portion_queue.h"

#include <algorithm>
#include <utility>

#include "headrace/dataset/records/record_file.h"

namespace headrace {
namespace {

constexpr int64_t kLeastWeight = kPortionBytes / 8;
constexpr int64_t kExpectedCompression = 4;
constexpr int64_t kEarlyPortionsForFile = 32;
constexpr int64_t kMostEarlyPortions = 256;

}  // namespace

std::string DecodedPortion::place_of(int64_t row) const {
  if (has_stored_rows) return portion->place_of(row);
  return concat(portion->place_of(0), " and on: row ", row, " after where or map");
}

PortionQueue::PortionQueue(ScanRoute route, size_t first_leg, Open open, Decode decode)
    : route_(std::move(route)),
      open_(std::move(open)),
      decode_(std::move(decode)),
      next_leg_(first_leg),
      end_leg_(route_.legs().size()) {}

int64_t PortionQueue::early_portions_for(int64_t compressed_files) {
  return std::min(kEarlyPortionsForFile * (compressed_files - 1), kMostEarlyPortions);
}

void PortionQueue::reach_at_least(Reach reach) {
  const std::scoped_lock lock(mutex_);
  reach_ = reach;
  weight_in_reach_ = std::max(weight_in_reach_, reach.portions * kPortionBytes);
}

void PortionQueue::close(std::exception_ptr error) {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  if (error) error_ = std::move(error);
  answered_.notify_all();
  scanned_.notify_all();
}

PortionQueue::OpenLeg PortionQueue::describe(size_t index) const {
  const auto& [stretch, options] = route_.legs()[index];
  const Dataset& dataset = route_.dataset();
  const bool has_records = dataset.format(stretch.file).records() != nullptr;
  const bool is_compressed = has_records && seems_compressed(dataset, stretch.file);
  const int64_t size = dataset.file(stretch.file).size;
  const int64_t bytes = share_of(size, stretch.end - stretch.begin) * (is_compressed ? kExpectedCompression : 1);
  const int64_t weight = has_records && !is_compressed ? std::clamp(size, kLeastWeight, kPortionBytes) : kPortionBytes;
  return {.index = index,
          .is_compressed = is_compressed,
          .portion_weight = weight,
          .weight_to_come = std::max(bytes - std::min(options.first_portion, bytes / weight) * weight, weight),
          .next_portion = options.first_portion};
}

bool PortionQueue::is_first_leg_compressed() const {
  return open_legs_.empty() ? describe(next_leg_).is_compressed : open_legs_[0].is_compressed;
}

PortionQueue::Step* PortionQueue::find_step() {
  if (is_closed_) return nullptr;
  const int64_t early_reach = reach_.early_portions * kPortionBytes;
  const bool has_room = weight_in_order_ + early_weight_ < weight_in_reach_ + early_reach;
  const bool has_early_room = has_room && early_weight_ < early_reach && claimed_ < reach_.compressed_files;
  int64_t weight_before = weight_in_order_;
  int64_t unfinished = 0;
  for (size_t place = 0;; ++place) {
    const bool is_new = place == open_legs_.size();
    const size_t index = is_new ? next_leg_ : open_legs_[place].index;
    if (index >= end_leg_) return nullptr;
    // Later legs may hold more than was foreseen, but the first is never held up by them.
    const bool is_in_reach = weight_before < weight_in_reach_ && (place == 0 || has_room);
    const bool is_behind = place > 0 || (!in_order_.empty() && std::cmp_less(in_order_.front()->decoded.leg, index));
    const bool may_be_early =
        has_early_room && is_behind && unfinished <= reach_.compressed_files && is_first_leg_compressed();
    if (!is_in_reach && !may_be_early && (place > 0 || is_new)) return nullptr;
    OpenLeg& leg = is_new ? open_legs_.emplace_back(describe(next_leg_++)) : open_legs_[place];
    weight_before += std::ssize(leg.slots) * leg.portion_weight;
    if (leg.has_ended) continue;
    if (!leg.is_claimed && (may_be_early || weight_before < weight_in_reach_)) {
      leg.is_claimed = true;
      leg.legs_ended = open_legs_.front().index;
      ++claimed_;
      return &leg;
    }
    weight_before += leg.weight_to_come;
    ++unfinished;
  }
}

PortionQueue::Step* PortionQueue::claim() {
  const std::scoped_lock lock(mutex_);
  return find_step();
}

PortionQueue::Step* PortionQueue::await_step() {
  std::unique_lock lock(mutex_);
  Step* step = nullptr;
  scanned_.wait(lock, [&] { return (step = find_step()) != nullptr || claimed_ == 0 || is_closed_; });
  return step;
}

void PortionQueue::run(Step* step, const std::function<void()>& after_scanning) {
  auto slot = std::make_shared<Slot>();
  try {
    route_.reach(step->legs_ended);
    if (!step->scanner) step->scanner = open_(route_, step->index);
    slot->decoded.portion = step->scanner->next();
  } catch (...) {
    slot->error = std::current_exception();
  }
  const bool has_portion = slot->decoded.portion != nullptr;
  if (!has_portion) step->scanner = nullptr;
  slot->is_ready = !has_portion;
  finish_scanning(*step, has_portion || slot->error ? slot : nullptr);
  if (after_scanning) after_scanning();
  if (!has_portion) return;

  try {
    decode_(slot->decoded);
  } catch (...) {
    slot->error = std::current_exception();
  }
  std::unique_lock lock(mutex_);
  slot->is_ready = true;
  if (slot->error) end_leg_ = std::min<size_t>(end_leg_, slot->decoded.leg + 1);
  const bool is_next = !in_order_.empty() && in_order_.front() == slot;
  lock.unlock();
  if (is_next) answered_.notify_all();
}

void PortionQueue::finish_scanning(OpenLeg& leg, const std::shared_ptr<Slot>& slot) {
  std::unique_lock lock(mutex_);
  const bool had_answer = has_answer();
  leg.is_claimed = false;
  --claimed_;
  leg.has_ended = !slot || slot->error;
  if (slot) {
    slot->decoded.leg = static_cast<int64_t>(leg.index);
    slot->decoded.number = leg.next_portion++;
    slot->weight = leg.portion_weight;
    leg.weight_to_come = std::max<int64_t>(leg.weight_to_come - slot->weight, 0);
    leg.slots.push_back(slot);
    early_weight_ += slot->weight;
    if (slot->error) end_leg_ = std::min(end_leg_, leg.index + 1);
  }
  for (; !open_legs_.empty(); open_legs_.pop_front()) {
    for (Slots& slots = open_legs_.front().slots; !slots.empty(); slots.pop_front()) {
      early_weight_ -= slots.front()->weight;
      weight_in_order_ += slots.front()->weight;
      in_order_.push_back(std::move(slots.front()));
    }
    if (!open_legs_.front().has_ended) break;
  }
  const bool has_new_answer = !had_answer && has_answer();
  lock.unlock();
  if (has_new_answer) answered_.notify_all();
  scanned_.notify_all();
}

bool PortionQueue::has_answer() const {
  if (error_) return true;
  return in_order_.empty() ? open_legs_.empty() && next_leg_ >= route_.legs().size() : in_order_.front()->is_ready;
}

bool PortionQueue::is_ready(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  return has_answer() || (patience.count() > 0 && answered_.wait_for(lock, patience, [this] { return has_answer(); }));
}

std::shared_ptr<const DecodedPortion> PortionQueue::pop() {
  const std::scoped_lock lock(mutex_);
  if (error_) std::rethrow_exception(error_);
  if (in_order_.empty()) return nullptr;
  if (in_order_.front()->error) std::rethrow_exception(in_order_.front()->error);
  const std::shared_ptr<Slot> slot = std::move(in_order_.front());
  in_order_.pop_front();
  weight_in_order_ -= slot->weight;
  weight_in_reach_ -= slot->weight;
  return {slot, &slot->decoded};
}

}  // namespace headrace
