#include "headrace/dataset/block_scanner.h"

#include <algorithm>
#include <deque>
#include <functional>

#include "headrace/base/limits.h"
#include "headrace/base/random.h"
#include "headrace/column/type_sizes.h"
#include "headrace/dataset/shard_reader.h"

namespace headrace {
namespace {

// Saved states depend on these four, and on limits::kPortionBytes.
constexpr int64_t kStoredPortionBytes = kMiB;
constexpr int64_t kMostPortionRows = 1 << 15;
/// A piece of up to this many portions' rows is one portion, which opens its own cursors.
constexpr int64_t kLargestWholePiece = 2;

/// For rows that compress so well that a usual portion would be over the limit.
constexpr int64_t kDecodedPortionBytes = 16 * kMiB;
constexpr size_t kMostPiecesAhead = 64;
constexpr int64_t kFetchMemory = 16 * kMiB;

/// What a scanner shares with its portions.
struct Scanned {
  std::shared_ptr<const Schema> schema;
  std::string path;
  BufferPool& pool;
  bool skips_bad = false;
};

/// The rows that a stretch has of one block.
struct Piece {
  size_t block = 0;
  BlockExtent whole;
  BlockExtent own;
  int64_t portions = 1;
  int64_t next_portion = 0;
  std::shared_ptr<const FetchedBlock> fetched;

  BlockExtent rows_of(int64_t portion) const {
    const auto start_of = [this](int64_t index) {
      return static_cast<int64_t>(__int128_t{own.rows} * index / portions);
    };
    return {own.first_row + start_of(portion), start_of(portion + 1) - start_of(portion)};
  }
};

/// A cursor for each column of a block, all at one row.
class RowCursor {
 public:
  RowCursor(const Scanned& scanned, const Piece& piece)
      : scanned_(scanned), block_(piece.fetched), extent_(piece.whole), row_(piece.whole.first_row) {}

  /// The rows lie after those read so far.
  std::vector<Array> read(BlockExtent rows) {
    const std::vector<Field>& fields = scanned_.schema->fields;
    const bool is_last = rows.first_row + rows.rows == extent_.first_row + extent_.rows;
    cursors_.resize(fields.size());
    std::vector<Array> arrays;
    arrays.reserve(fields.size());
    for (size_t column = 0; column < fields.size(); ++column) {
      std::unique_ptr<Cursor>& cursor = cursors_[column];
      if (!cursor) cursor = block_->open(column);
      if (rows.first_row > row_) cursor->skip(rows.first_row - row_);
      ArrayBuilder builder(fields[column], scanned_.pool);
      builder.expect(rows.rows, expected_bytes(column, rows.rows));
      cursor->read(rows.rows, builder);
      arrays.push_back(builder.finish());
      // The next column can use its buffers while they are in cache.
      if (is_last) cursor = nullptr;
    }
    row_ = rows.first_row + rows.rows;
    return arrays;
  }

 private:
  /// A little more than the rows' share, since growing costs a copy. Metadata may be damaged, hence the bound.
  int64_t expected_bytes(size_t column, int64_t rows) const {
    const double share = static_cast<double>(block_->decoded_bytes(column)) / static_cast<double>(extent_.rows);
    const Layout layout = scanned_.schema->fields[column].shape.layout;
    if (layout != Layout::Binary && layout != Layout::List) return 0;
    return static_cast<int64_t>(std::clamp(1.1 * share * static_cast<double>(rows), 0.0, double{kFetchMemory}));
  }

  const Scanned& scanned_;
  std::shared_ptr<const FetchedBlock> block_;
  BlockExtent extent_;
  int64_t row_;
  std::vector<std::unique_ptr<Cursor>> cursors_;
};

class BlockPortion final : public Portion {
 public:
  using Read = std::function<std::vector<Array>()>;

  BlockPortion(std::shared_ptr<const Scanned> scanned, BlockExtent rows, Read read)
      : scanned_(std::move(scanned)), rows_(rows), read_(std::move(read)) {}

  Batch decode(SkippedRows& skipped) override {
    std::vector<Array> arrays;
    int64_t rows = rows_.rows;
    try {
      arrays = std::exchange(read_, {})();
    } catch (const Error& error) {
      if (!scanned_->skips_bad) throw;
      const std::string lost = concat(" (rows ", rows_.first_row, " to ", rows_.first_row + rows - 1, ")");
      skipped.take(Error(error.kind(), error.message() + lost, error.hint()), std::exchange(rows, 0));
      for (const Field& field : scanned_->schema->fields)
        arrays.push_back(ArrayBuilder(field, scanned_->pool).finish());
    }
    return {.schema = scanned_->schema,
            .arrays = std::make_shared<const std::vector<Array>>(std::move(arrays)),
            .rows = rows,
            .real_rows = rows};
  }

  std::string place_of(int64_t row) const override { return concat(scanned_->path, ": row ", rows_.first_row + row); }

 private:
  std::shared_ptr<const Scanned> scanned_;
  BlockExtent rows_;
  Read read_;
};

class BlockScanner final : public Scanner {
 public:
  BlockScanner(const Dataset& dataset, Stretch stretch, const ScanOptions& options, ReadSession& session,
               BufferPool& pool)
      : scanned_(std::make_shared<const Scanned>(dataset.schema(), dataset.file(stretch.file).path, pool,
                                                 dataset.skip_bad() > 0)),
        options_(options),
        reader_(dataset, stretch.file, session, pool),
        row_bytes_(static_cast<double>(dataset.file(stretch.file).size) /
                   static_cast<double>(std::max<int64_t>(dataset.rows_of(stretch.file), 1))),
        portions_to_pass_(options.first_portion) {
    const __int128_t fitting = __int128_t{kStoredPortionBytes} * dataset.rows_of(stretch.file) /
                               std::max<int64_t>(dataset.file(stretch.file).size, 1);
    portion_rows_ = static_cast<int64_t>(std::clamp<__int128_t>(fitting, 1, kMostPortionRows));
    const ShardExtent extent = dataset.extent_of(stretch.file);
    next_row_ = extent.first_row + share_of(extent.rows, stretch.begin);
    end_row_ = extent.first_row + share_of(extent.rows, stretch.end);
    if (!options.shuffle_key) return;
    while (std::optional<Piece> piece = list_piece()) shuffled_.push_back(*std::move(piece));
    Random({*options.shuffle_key}).shuffle(std::span(shuffled_));
  }

  std::unique_ptr<Portion> next() override {
    fetch_ahead();
    if (ahead_.empty()) return nullptr;
    Piece& piece = ahead_.front();
    const BlockExtent rows = piece.rows_of(piece.next_portion++);
    BlockPortion::Read read = [scanned = scanned_, piece] { return RowCursor(*scanned, piece).read(piece.own); };
    if (piece.portions > 1) read = read_on(piece, rows);
    rows_ahead_ -= rows.rows;
    if (piece.next_portion == piece.portions) {
      cursor_.reset();
      ahead_.pop_front();
    }
    return std::make_unique<BlockPortion>(scanned_, rows, std::move(read));
  }

 private:
  /// In the file's order.
  std::optional<Piece> list_piece() {
    while (next_row_ < end_row_) {
      const std::optional<BlockExtent> whole = reader_.block(next_block_++);
      if (!whole) fail(ErrorKind::Internal, "a row lies past its file's last block");
      const int64_t rows = std::min(whole->first_row + whole->rows, end_row_) - next_row_;
      if (rows <= 0) continue;
      if (!std::exchange(is_measured_, true)) fit_portions(next_block_ - 1, whole->rows);
      const int64_t portions = rows <= kLargestWholePiece * portion_rows_ ? 1 : ceil_div(rows, portion_rows_);
      return Piece{next_block_ - 1, *whole, {std::exchange(next_row_, next_row_ + rows), rows}, portions};
    }
    return std::nullopt;
  }

  void fit_portions(size_t block, int64_t block_rows) {
    const std::vector<Field>& fields = scanned_->schema->fields;
    auto row_bytes = static_cast<double>(least_bytes(fields));
    if (std::ranges::any_of(fields, [](const Field& field) { return field.shape.layout > Layout::Fixed; })) {
      row_bytes = std::max(row_bytes, measure_row(block));
    }
    const int64_t most_rows = std::min(kLargestWholePiece * portion_rows_, block_rows);
    if (row_bytes * static_cast<double>(most_rows) <= static_cast<double>(limits::kPortionBytes.most)) return;
    portion_rows_ = std::max<int64_t>(static_cast<int64_t>(kDecodedPortionBytes / row_bytes), 1);
  }

  double measure_row(size_t block) try {
    double bytes = 0;
    for (const ColumnCost& cost : reader_.measure(block)) bytes += cost.bytes_per_row;
    return bytes;
  } catch (const Error& error) {
    // Decoding reports damage, or skips it.
    if (error.kind() != ErrorKind::Corrupt) throw;
    return 0;
  }

  std::optional<Piece> next_piece() {
    if (shuffled_.empty()) return list_piece();
    Piece piece = shuffled_.back();
    shuffled_.pop_back();
    return piece;
  }

  void fetch_ahead() {
    const auto is_short = [this] {
      return static_cast<double>(rows_ahead_ - portion_rows_) * row_bytes_ < static_cast<double>(options_.ahead_bytes);
    };
    while (ahead_.empty() || (ahead_.size() < kMostPiecesAhead && is_short())) {
      std::optional<Piece> piece = next_piece();
      if (!piece) return;
      piece->next_portion = std::min(portions_to_pass_, piece->portions);
      portions_to_pass_ -= piece->next_portion;
      if (piece->next_portion == piece->portions) continue;
      const int64_t first_row = piece->rows_of(piece->next_portion).first_row;
      // Without memory, a fetch does not start on bytes that would only be passed over.
      const bool starts_late = first_row - piece->whole.first_row > kLargestWholePiece * portion_rows_;
      piece->fetched = reader_.fetch(piece->block, starts_late ? 0 : kFetchMemory, options_.next_use);
      rows_ahead_ += piece->own.first_row + piece->own.rows - first_row;
      ahead_.push_back(*std::move(piece));
    }
  }

  /// After an error it starts again with new cursors, as a scan that resumed there would.
  BlockPortion::Read read_on(const Piece& piece, BlockExtent rows) {
    try {
      if (!cursor_) cursor_.emplace(*scanned_, piece);
      return [arrays = cursor_->read(rows)]() mutable { return std::move(arrays); };
    } catch (const Error& error) {
      cursor_.reset();
      return [error]() -> std::vector<Array> { throw Error(error); };
    }
  }

  std::shared_ptr<const Scanned> scanned_;
  ScanOptions options_;
  ShardReader reader_;
  /// As stored, with every column.
  double row_bytes_;
  int64_t portions_to_pass_;
  int64_t portion_rows_ = 1;
  bool is_measured_ = false;
  /// What is still to be listed.
  size_t next_block_ = 0;
  int64_t next_row_ = 0;
  int64_t end_row_ = 0;
  /// Visited from the back.
  std::vector<Piece> shuffled_;
  std::deque<Piece> ahead_;
  int64_t rows_ahead_ = 0;
  /// In the first piece ahead.
  std::optional<RowCursor> cursor_;
};

}  // namespace

std::unique_ptr<Scanner> scan_blocks(const Dataset& dataset, Stretch stretch, const ScanOptions& options,
                                     ReadSession& session, BufferPool& pool) {
  return std::make_unique<BlockScanner>(dataset, stretch, options, session, pool);
}

}  // namespace headrace
