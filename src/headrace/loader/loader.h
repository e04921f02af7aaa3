#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "headrace/dataset/dataset.h"
#include "headrace/loader/bookmark.h"
#include "headrace/loader/forecast.h"
#include "headrace/loader/settings.h"
#include "headrace/loader/statistics.h"

namespace headrace {

/// Turns datasets into one rank's batches. Thread-safe. Calls that stop an iteration, and the destructor, wait for its
/// threads, which may be in a delegate: hold no lock that a delegate takes.
class Loader {
 public:
  /// Names one pass of a `for` loop.
  using Iteration = uint64_t;

  /// Checks the settings, and refuses a memory budget or a cache that is too small.
  Loader(std::vector<Stream> streams, const LoaderSettings& settings);
  Loader(Dataset dataset, const LoaderSettings& settings)
      : Loader(std::vector<Stream>{{.dataset = std::move(dataset)}}, settings) {}
  ~Loader();
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  /// The batches in a whole iteration. Nothing if it is endless. Rows that are not counted are read for this.
  std::optional<int64_t> length(const Poll& poll = {}) const;
  /// Whether an iteration is known, without reading, to have no batch.
  bool is_empty() const;
  /// With the defaults filled in, and what a loaded state brought.
  OrderSettings order() const;
  /// How many times over the nodes download the data, because they share lanes or files.
  /// Nothing if it is all local.
  std::optional<double> download_factor() const;

  /// Starts an iteration, and stops the one before.
  Iteration start();
  /// Nothing at the end. It is a usage error to go on with an iteration that was stopped.
  std::optional<Batch> next(Iteration iteration, const Poll& poll = {});
  /// The next batch, if it can be had without waiting for anything.
  std::optional<Batch> next_if_ready(Iteration iteration);
  /// Frees an abandoned iteration's threads, files and memory. Does nothing if it is already over.
  void stop(Iteration iteration);
  /// Stops for good. The state and statistics stay readable.
  void close();

  /// A small JSON object that describes what has been delivered.
  std::string save_state() const;
  /// Applies to the next iteration. Refuses a state from other data or settings, naming the difference.
  /// With `remix`, this loader's weights take over from the state's.
  /// Any one rank's is enough. Where rows are not counted, all of them together spare reading up to the position.
  void load_state(std::span<const std::string> states, bool remix = false);
  void set_epoch(int64_t epoch);
  /// Whether the next iteration would start by finishing the loop. These two carry a position to another process.
  bool has_delivered() const;
  /// Stops the iteration, and moves to the first epoch that it has not touched.
  void finish_loop();

  Bookmark bookmark() const;
  /// Stops the iteration, and forgets that anything was delivered after the bookmark.
  void return_to(const Bookmark& bookmark);

  LoaderStatistics statistics() const;

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

/// What such loaders would cost on all ranks.
Forecast forecast(const std::vector<Stream>& streams, LoaderSettings settings);

}  // namespace headrace
