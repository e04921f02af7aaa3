#include "headrace/job/verify.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "headrace/base/error.h"
#include "headrace/column/validate_text.h"
#include "headrace/dataset/reading_threads.h"
#include "headrace/dataset/scanner.h"
#include "headrace/dataset/scoped_session.h"
#include "headrace/dataset/shard_reader.h"

namespace headrace {
namespace {

/// Every stripe parses its file's metadata again, which only pays with this much to decode.
constexpr int64_t kMinStripeBytes = 16 * kMiB;
constexpr int64_t kFetchBytes = 32 * kMiB;
/// Columns are decoded in pieces that stay in cache.
constexpr int64_t kPieceBytes = 256 * kKiB;
constexpr int64_t kMaxPieceRows = 1 << 16;
constexpr int64_t kPieceGrowth = 64;

/// Every `stride`th block of a file, from `first_block` on, or a stretch of a file of records, and what came of
/// checking them.
struct Stripe {
  size_t file = 0;
  size_t first_block = 0;
  size_t stride = 1;

  int64_t rows = 0;
  std::optional<Finding> finding;
  size_t bad_block = SIZE_MAX;
};

std::vector<Stripe> plan_stripes(const Dataset& dataset, int threads) {
  std::vector<Stripe> stripes;
  std::vector<bool> can_be_split(dataset.count_files());
  for (const ScanExtent& extent : scan_extents(dataset)) can_be_split[extent.file] = extent.can_be_split;
  for (size_t file = 0; file < dataset.count_files(); ++file) {
    const int64_t most = can_be_split[file] || dataset.format(file).records() == nullptr ? threads : 1;
    const auto count = static_cast<size_t>(std::clamp<int64_t>(dataset.file(file).size / kMinStripeBytes, 1, most));
    for (size_t first = 0; first < count; ++first) {
      stripes.push_back({.file = file, .first_block = first, .stride = count, .finding = {}});
    }
  }
  return stripes;
}

class StripeChecker {
 public:
  StripeChecker(const Dataset& dataset, ScopedSession& session, UnitRunner& runner, Stripe& stripe)
      : dataset_(dataset), session_(session), runner_(runner), stripe_(stripe), block_(stripe.first_block) {
    const auto stride = static_cast<int64_t>(stripe.stride);
    unreported_bytes_ = (dataset.file(stripe.file).size + static_cast<int64_t>(stripe.first_block)) / stride;
  }

  void check() {
    try {
      if (has_records()) {
        check_records();
      } else {
        check_blocks();
      }
    } catch (const Error& error) {
      const std::string& path = dataset_.file(stripe_.file).path;
      stripe_.finding =
          has_records() ? to_finding_in_records(error.message(), path) : to_finding(error.message(), path, places());
      stripe_.bad_block = block_;
    }
    runner_.advance(unreported_bytes_);
  }

 private:
  bool has_records() const { return dataset_.format(stripe_.file).records() != nullptr; }

  void check_records() {
    const auto border = [this](size_t stripe) {
      return static_cast<int64_t>(Stretch::kWhole * stripe / stripe_.stride);
    };
    const Stretch stretch{stripe_.file, border(stripe_.first_block), border(stripe_.first_block + 1)};
    const auto scanner = scan(dataset_, stretch, {.needs_records = false}, session_.session(), session_.pool());
    SkippedRows none(0);
    while (const std::unique_ptr<Portion> portion = scanner->next()) {
      const Batch batch = portion->decode(none);
      for (size_t column = 0; column < batch.arrays->size(); ++column) {
        const Field& field = batch.schema->fields[column];
        if (const std::optional<int64_t> bad = find_invalid_text(field, batch.column(column))) {
          corrupt(portion->place_of(*bad), ": column '", field.name, "' is not valid UTF-8");
        }
      }
      stripe_.rows += batch.rows;
      // How much of a compressed file a portion took is not known, so the rest is reported at the end.
      const int64_t bytes = std::min(kMiB / 4, unreported_bytes_);
      unreported_bytes_ -= bytes;
      if (!runner_.advance(bytes)) return;
    }
  }

  void check_blocks() {
    ShardReader reader(dataset_, stripe_.file, session_.session(), session_.pool());
    if (stripe_.first_block == 0) reader.check_whole();
    for (; const std::optional<BlockExtent> extent = reader.block(block_); block_ += stripe_.stride) {
      const std::shared_ptr<const FetchedBlock> block = reader.fetch(block_, kFetchBytes);
      for (column_ = 0; column_ < dataset_.schema()->fields.size(); ++column_) check_column(*block, *extent);
      stripe_.rows += extent->rows;
      const int64_t bytes = std::min(block->stored_bytes(), unreported_bytes_);
      unreported_bytes_ -= bytes;
      if (!runner_.advance(bytes)) return;
    }
  }

  void check_column(const FetchedBlock& block, const BlockExtent& extent) {
    const Field& field = dataset_.schema()->fields[column_];
    const std::unique_ptr<Cursor> cursor = block.open(column_);
    // Metadata does not bound what a row decodes to, so pieces start small and follow the sizes seen.
    int64_t piece_rows = kPieceGrowth;
    for (int64_t row = 0; row < extent.rows && runner_.advance(0);) {
      const int64_t rows = std::min(piece_rows, extent.rows - row);
      ArrayBuilder builder(field, session_.pool());
      cursor->read(rows, builder);
      const Array piece = builder.finish();
      if (const std::optional<int64_t> bad = find_invalid_text(field, piece)) {
        const auto [block_place, column_place] = places();
        corrupt(block_place, ": ", column_place, ": row ", extent.first_row + row + *bad,
                " of the file is not valid UTF-8");
      }
      row += rows;
      const int64_t fitting_rows = kPieceBytes * rows / std::max<int64_t>(piece.byte_size(0, rows), 1);
      piece_rows = std::clamp<int64_t>(fitting_rows, 1, std::min(rows * kPieceGrowth, kMaxPieceRows));
    }
  }

  /// The block and column at hand, as a ShardReader's errors name them.
  std::array<std::string, 2> places() const {
    const std::vector<Field>& fields = dataset_.schema()->fields;
    return {concat(dataset_.format(stripe_.file).block_noun(), " ", block_),
            concat("column '", column_ < fields.size() ? fields[column_].name : "", "'")};
  }

  const Dataset& dataset_;
  ScopedSession& session_;
  UnitRunner& runner_;
  Stripe& stripe_;
  size_t block_;
  size_t column_ = 0;
  /// Of this stripe's share of the file.
  int64_t unreported_bytes_ = 0;
};

}  // namespace

Verification verify(const Dataset& dataset, const Progress& progress) {
  int64_t total_bytes = 0;
  for (size_t file = 0; file < dataset.count_files(); ++file) total_bytes += dataset.file(file).size;
  const int threads = threads_to_decode(dataset.is_remote());
  std::vector<Stripe> stripes = plan_stripes(dataset, threads);
  ScopedSession session(dataset.storage(), IoMode::Auto);
  UnitRunner runner(total_bytes, progress);
  runner.run(
      stripes.size(), [&](size_t index) { StripeChecker(dataset, session, runner, stripes[index]).check(); }, threads);

  Verification result;
  for (size_t first = 0; first < stripes.size(); first += stripes[first].stride) {
    const std::span<const Stripe> of_file = std::span(stripes).subspan(first, stripes[first].stride);
    if (const auto& finding = std::ranges::min_element(of_file, {}, &Stripe::bad_block)->finding) {
      result.findings.push_back(*finding);
      continue;
    }
    result.stored_bytes += dataset.file(stripes[first].file).size;
    for (const Stripe& stripe : of_file) result.rows += stripe.rows;
  }
  return result;
}

}  // namespace headrace
