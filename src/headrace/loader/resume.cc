#include "headrace/loader/resume.h"

#include <algorithm>

#include "headrace/loader/order_choice.h"

namespace headrace {
namespace {

void compare_data(const SavedState& saved, const Streams& streams, bool remix, Differences& differences) {
  const std::vector<StreamIdentity> current = identify(streams);
  compare_stream_counts(saved, current.size(), remix, differences);
  for (size_t i = 0; i < std::min(current.size(), saved.streams.size()); ++i) {
    const std::string& label = streams.shapes[i].label;
    differences.compare(concat("the number of rows in ", label), saved.streams[i].rows, current[i].rows);
    if (saved.streams[i].rows == current[i].rows && saved.streams[i].fingerprint != current[i].fingerprint) {
      differences.note(label, " has other files or rows");
    }
  }
}

}  // namespace

void compare_settings(const OrderSettings& saved, const LoaderSettings& settings, Differences& differences) {
  differences.compare("global_batch_size (by default batch_size times the world's size)", saved.global_batch_size,
                      settings.global_batch_size.value_or(settings.batch_size * settings.world.size));
  differences.compare("lanes", saved.lanes, settings.lanes.value_or(saved.lanes));
  differences.compare("batching", name_of(saved.batching), name_of(settings.batching));
  differences.compare("shuffle", name_of(saved.shuffle), name_of(settings.shuffle));
  differences.compare("last_batch", name_of(saved.last_batch), name_of(settings.last_batch));
  if (saved.shuffle != Shuffle::None) differences.compare("seed", saved.seed, settings.seed);
  if (saved.shuffle == settings.shuffle) {
    differences.compare("shuffle_window", saved.shuffle_window, settings.shuffle_window.value_or(saved.shuffle_window));
  }
}

void compare_stream_counts(const SavedState& saved, size_t streams, bool remix, Differences& differences) {
  if (!remix || streams < saved.streams.size())
    differences.compare("the number of streams", saved.streams.size(), streams);
}

void add_new_streams(OrderSettings& order, const OrderSettings& fresh) {
  for (size_t added = order.windowings.size(); added < fresh.windowings.size(); ++added) {
    order.windowings.push_back(fresh.windowings[added]);
    for (Phase& phase : order.phases) phase.rows.push_back(0);
  }
}

void check_batches(const SavedState& saved, size_t streams, const LoaderSettings& settings) {
  if (streams > 1 && !mixes_within_batches(saved.order.batching) &&
      saved.order.group_slots % settings.batch_size != 0) {
    throw Error(ErrorKind::Usage,
                concat("the state gives each stream ", saved.order.group_slots, " rows at a time, which batch_size ",
                       settings.batch_size, " does not divide"),
                "keep batch_size, and make up the global batch with global_batch_size=");
  }
  if (saved.position.batch > 0 &&
      (saved.batch_size != settings.batch_size || saved.world_size != settings.world.size)) {
    throw Error(ErrorKind::Usage,
                concat("the state was saved in the middle of a global batch, so it resumes only with batch_size ",
                       saved.batch_size, " in a world of ", saved.world_size),
                "save after the last micro-batch of a step");
  }
}

std::vector<StreamIdentity> identify(const Streams& streams) {
  std::vector<StreamIdentity> identities(streams.sources.size());
  std::ranges::transform(streams.sources, identities.begin(), [](const StreamSource& source) {
    return StreamIdentity{source.dataset.rows(), source.dataset.fingerprint()};
  });
  return identities;
}

// What was worked out from the data yields to the state, so that a release that works it out differently resumes too.
OrderSettings resumed_order(const SavedState& saved, const Streams& streams, const LoaderSettings& settings,
                            bool remix) {
  Differences differences;
  compare_data(saved, streams, remix, differences);
  compare_settings(saved.order, settings, differences);
  differences.refuse_any(kResumeHint);
  check_batches(saved, streams.shapes.size(), settings);

  LoaderSettings as_saved = settings;
  as_saved.lanes = saved.order.lanes;
  if (settings.shuffle == Shuffle::Rows) as_saved.shuffle_window = saved.order.shuffle_window;
  const OrderSettings fresh = choose_order(streams.shapes, as_saved);
  OrderSettings order = saved.order;
  add_new_streams(order, fresh);

  const std::vector<int64_t>& rows = fresh.phases[0].rows;
  if (rows == order.phases.back().rows) return order;
  for (size_t i = 0; i < rows.size() && !remix; ++i) {
    differences.compare(concat("an epoch's rows of ", streams.shapes[i].label), order.phases.back().rows[i], rows[i]);
  }
  differences.refuse_any(kRemixHint);
  if (std::ranges::max(rows) == 0) fail(ErrorKind::Usage, "the new mix has no rows: every stream's weight is 0");
  const std::shared_ptr<const Schedule> schedule = make_schedule(streams.shapes, order);
  order.phases = schedule->remix(schedule->locate({saved.position.epoch, saved.position.next_step()}), rows);
  return order;
}

}  // namespace headrace
