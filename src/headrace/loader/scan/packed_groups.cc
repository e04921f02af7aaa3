// Documents are tokenized in parallel, in chunks that play no part in the order, and then packed one after another.
#include <algorithm>
#include <deque>

#include "headrace/base/error.h"
#include "headrace/base/random.h"
#include "headrace/loader/scan/row_groups.h"

namespace headrace {
namespace {

constexpr int64_t kChunkBytes = 512 * kKiB;
constexpr int64_t kUsualTokenBytes = 4;

std::shared_ptr<const Documents> encode(const Crew& crew, size_t stream_index, const RowWindow& window, int64_t first,
                                        std::span<const DocumentRef> documents) {
  const ScopedTimer timer(crew.counters().tokenize);
  const ScanStream& stream = crew.plan().streams[stream_index];
  const Field& field = stream.given.schema()->fields[stream.columns[0]];
  const auto on_bad = [&](size_t document, Error error) {
    const RowWindow::Row row = window.at(first + static_cast<int64_t>(document));
    error.add_place(concat(window.parts[row.part]->place_of(row.row), ": column '", field.name, "'"));
    crew.resources().skipped[stream_index]->take(error);
  };
  return crew.resources().encoder->encode(field, documents, on_bad, crew.pool());
}

class PackedGroups final : public GroupSource {
 public:
  PackedGroups(Crew& crew, ShareKey key, const ReadMark& start, const PackSettings& pack)
      : crew_(crew),
        plan_(crew.plan()),
        stream_(key.stream),
        weighs_tokens_(pack.weighs_tokens && plan_.has_proportions),
        reader_(crew, key, start),
        packer_(pack.method, pack.row_length, plan_.sizes.group_rows),
        next_row_(start.row),
        token_(start.token) {}

  std::shared_ptr<const RowGroup> next() override {
    const auto group = std::make_shared<RowGroup>();
    const Chunk& first = front();
    group->start = first.window_start;
    group->start.row = first.first_row + static_cast<int64_t>(document_);
    group->start.token = token_;
    const uint64_t key = Random{first.pass_key, static_cast<uint64_t>(group->start.rows_in_pass + group->start.row),
                                static_cast<uint64_t>(token_)}
                             .next();
    int64_t cost = 0;
    while (!group->ends_round && pack_chunk(front(), *group, cost)) {
      group->ends_round = chunks_.front().ends_round;
      chunks_.pop_front();
      document_ = 0;
    }
    const ScopedTimer timer(crew_.counters().pack);
    if (weighs_tokens_) cost = packer_.tokens() * kUnitCost;
    group->packed = packer_.finish(plan_.order.shuffle == Shuffle::Rows ? std::optional(key) : std::nullopt);
    group->rows = group->packed.rows();
    group->row_cost = cost / std::max<int64_t>(group->rows, 1);
    return group;
  }

 private:
  struct Chunk {
    ReadMark window_start;
    uint64_t pass_key = 0;
    int64_t first_row = 0;
    int64_t row_cost = 0;
    bool ends_round = false;
    std::shared_future<std::shared_ptr<const Documents>> documents;
  };

  /// False if the group was completed first.
  bool pack_chunk(const Chunk& chunk, RowGroup& group, int64_t& cost) {
    const std::shared_ptr<const Documents>& documents = await(chunk.documents);
    const ScopedTimer timer(crew_.counters().pack);
    const int64_t tokens_before = packer_.tokens();
    for (; document_ < documents->ids.size(); ++document_, token_ = 0) {
      const std::span<const TokenId> ids = documents->ids[document_];
      const int64_t taken = packer_.add(ids.subspan(std::min(token_, std::ssize(ids))));
      if (token_ == 0 && taken > 0) cost += chunk.row_cost;
      token_ += taken;
      if (token_ < std::ssize(ids)) break;
    }
    if (packer_.tokens() > tokens_before) group.documents.push_back(documents);
    return document_ == documents->ids.size();
  }

  /// Keeps the threads busy, but reads little past the present group, since a rank may serve many lanes.
  const Chunk& front() {
    const int64_t sources = plan_.seat.lanes() * std::ssize(plan_.streams);
    const int64_t most = 2 * int64_t{plan_.threads} + 1;
    const int64_t wanted = ceil_div(most, sources) + packer_.room() * kUsualTokenBytes / kChunkBytes;
    while (!is_over_ && std::ssize(chunks_) < std::min(wanted, most)) {
      // Waiting for a further window would hold back what is here.
      if (!window_ && !chunks_.empty() && !crew_.reads_ahead() && plan_.sizes.window_portions > 1) break;
      try {
        start_chunk();
      } catch (...) {
        std::promise<std::shared_ptr<const Documents>> failure;
        failure.set_exception(std::current_exception());
        chunks_.push_back({.documents = failure.get_future().share()});
        is_over_ = true;
      }
    }
    return chunks_.front();
  }

  void start_chunk() {
    if (!window_) window_ = reader_.next();
    const uint32_t column = plan_.streams[stream_].columns[0];
    const int64_t first = next_row_ = std::min(next_row_, window_->rows);
    std::vector<DocumentRef> documents;
    for (int64_t bytes = 0; next_row_ < window_->rows && bytes < kChunkBytes; ++next_row_) {
      const RowWindow::Row row = window_->at(next_row_);
      const Batch& rows = window_->parts[row.part]->rows;
      bytes += documents.emplace_back(&(*rows.arrays)[column], rows.first_row + row.row).weight();
    }
    const bool ends_window = next_row_ == window_->rows;
    auto job = [&crew = crew_, stream = stream_, window = window_, first, documents = std::move(documents)] {
      return encode(crew, stream, *window, first, documents);
    };
    chunks_.push_back({window_->start, window_->pass_key, first, window_->row_cost, ends_window && window_->ends_round,
                       submit(crew_.workers(), std::move(job))});
    is_over_ = chunks_.back().ends_round && !plan_.is_endless;
    if (ends_window) {
      window_.reset();
      next_row_ = 0;
    }
  }

  Crew& crew_;
  const ScanPlan& plan_;
  size_t stream_;
  bool weighs_tokens_;
  WindowReader reader_;
  Packer packer_;

  /// Where the next chunk starts.
  std::shared_ptr<const RowWindow> window_;
  int64_t next_row_;
  bool is_over_ = false;

  std::deque<Chunk> chunks_;
  /// In the first chunk.
  size_t document_ = 0;
  int64_t token_;
};

}  // namespace

std::unique_ptr<GroupSource> packed_groups(Crew& crew, ShareKey key, const ReadMark& start, const PackSettings& pack) {
  return std::make_unique<PackedGroups>(crew, key, start, pack);
}

}  // namespace headrace
