#include "headrace/loader/scan/resume.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "headrace/base/hash.h"
#include "headrace/loader/resume.h"

namespace headrace {
namespace {

constexpr std::array kPackingNames = {"best_fit", "first_fit", "concatenate", "none"};

std::string spell(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

// The layout and the pad id change no row's place, so like the columns they may differ.
void describe_pack(const PackSettings& pack, std::map<std::string, std::string>& settings) {
  settings["seq_len"] = concat(pack.row_length);
  settings["packing"] = kPackingNames[static_cast<size_t>(pack.method)];
  settings["truncate"] = pack.truncates ? "True" : "False";
  settings["weights"] = pack.weighs_tokens ? "tokens" : "documents";
  settings["the packed column's hash"] = concat(hash_bytes(as_bytes(pack.column)));
  if (pack.tokenizer) settings["the tokenizer's hash"] = concat(pack.tokenizer->description().fingerprint);
  if (pack.framing.bos) settings["bos"] = concat(*pack.framing.bos);
  if (pack.framing.eos) settings["eos"] = concat(*pack.framing.eos);
  if (pack.open_rows) settings["open_rows"] = concat(*pack.open_rows);
}

/// Of the first so many streams.
std::map<std::string, std::string> fixed_settings(const ScanPlan& plan, size_t streams) {
  std::map<std::string, std::string> settings{
      {"the loop", plan.is_endless ? "endless or of some steps" : "of whole epochs"}};
  if (plan.settings.pack) describe_pack(*plan.settings.pack, settings);
  for (size_t i = 0; i < std::min(streams, plan.streams.size()); ++i) {
    const Stream& stream = plan.streams[i].given;
    if (stream.view) settings[concat("the hash of where and map in stream ", i)] = concat(stream.view->fingerprint());
    if (stream.weight.repeat) settings[concat("repeat in stream ", i)] = spell(*stream.weight.repeat);
    if (stream.weight.choose) settings[concat("choose in stream ", i)] = concat(*stream.weight.choose);
  }
  if (plan.streams.size() > 1 && streams > 1) settings["the mix"] = plan.has_proportions ? "by proportion" : "by rows";
  return settings;
}

void compare_plans(const SavedState& saved, const ScanPlan& fresh, bool remix, Differences& differences) {
  compare_stream_counts(saved, fresh.streams.size(), remix, differences);
  for (size_t i = 0; i < std::min(saved.streams.size(), fresh.streams.size()); ++i) {
    if (saved.streams[i].fingerprint != fresh.streams[i].given.dataset.fingerprint()) {
      differences.note(fresh.streams[i].label, " has other files or rows");
    }
  }
  std::map<std::string, std::string> before = require_scan(saved).settings;
  std::map<std::string, std::string> now = fixed_settings(fresh, saved.streams.size());
  for (const auto& [name, value] : now) before.try_emplace(name, "not set");
  for (const auto& [name, value] : before)
    differences.compare(name, value, now.try_emplace(name, "not set").first->second);
}

void change_mix(SavedState& state, const ScanPlan& fresh) {
  if (!fresh.has_proportions) {
    throw Error(ErrorKind::Usage, "only proportions can be changed where rows are not counted",
                "give every stream a proportion from the start");
  }
  OrderSettings& order = state.order;
  add_new_streams(order, fresh.order);
  const Place start{.step = state.position.next_step()};
  if (order.phases.back().start == start) order.phases.pop_back();
  order.phases.push_back({start, fresh.order.phases[0].rows});
}

}  // namespace

SavedState describe(const ScanPlan& plan) {
  SavedState state{.order = plan.order, .batch_size = plan.settings.batch_size, .world_size = plan.settings.world.size};
  for (const ScanStream& stream : plan.streams)
    state.streams.push_back({.fingerprint = stream.given.dataset.fingerprint()});
  return state;
}

ScanState scan_state(const ScanPlan& plan) {
  return {.sizes = plan.sizes, .settings = fixed_settings(plan, plan.streams.size())};
}

const ScanState& require_scan(const SavedState& saved) {
  if (saved.scan) return *saved.scan;
  throw Error(ErrorKind::Usage,
              "the state is from another run: its rows were counted beforehand, and now they are packed, behind where "
              "or map, or without their index",
              kResumeHint);
}

ScanPlan resumed_plan(const SavedState& saved, const std::vector<Stream>& streams, const LoaderSettings& settings,
                      bool remix) {
  Differences differences;
  compare_settings(saved.order, settings, differences);
  differences.refuse_any(kResumeHint);
  LoaderSettings as_saved = settings;
  as_saved.lanes = saved.order.lanes;
  const ScanPlan fresh = ScanPlan::make(streams, as_saved, nullptr);
  compare_plans(saved, fresh, remix, differences);
  differences.refuse_any(kResumeHint);
  check_batches(saved, streams.size(), settings);

  // Without proportions the weights are estimates, which yield to the state.
  SavedState state = saved;
  if (streams.size() > saved.streams.size() ||
      (fresh.has_proportions && fresh.order.phases[0].rows != saved.order.phases.back().rows)) {
    if (!remix) differences.note("the proportions differ");
    differences.refuse_any(kRemixHint);
    change_mix(state, fresh);
  }
  if (std::ranges::any_of(state.order.phases, [&](const Phase& phase) {
        return fresh.has_proportions && std::ranges::max(phase.rows) == 0;
      })) {
    fail(ErrorKind::Usage, "this is not a loader's state: one of its mixes has no rows");
  }
  return ScanPlan::make(streams, settings, &state);
}

}  // namespace headrace
