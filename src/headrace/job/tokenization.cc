#include "headrace/job/tokenization.h"

#include <algorithm>
#include <utility>

#include "headrace/column/builder.h"
#include "headrace/exec/parallel.h"
#include "headrace/token/layouts.h"

namespace headrace {
namespace {

constexpr int64_t kChunkBytes = 256 * kKiB;

int64_t group_rows_for(const PackSettings& settings) {
  const int64_t usual = choose_group_rows(std::max(settings.row_length, 1), 1);
  return settings.method == Packing::FirstFit ? settings.open_rows.value_or(usual) : usual;
}

template <class Stored>
void append_ids(std::span<const TokenId> ids, ArrayBuilder& elements) {
  auto* out = reinterpret_cast<Stored*>(elements.extend_fixed(std::ssize(ids)));
  std::ranges::transform(ids, out, [](TokenId id) { return static_cast<Stored>(id); });
}

}  // namespace

Tokenization::Tokenization(std::shared_ptr<DocumentEncoder> encoder, int threads)
    : settings_(encoder->settings()),
      encoder_(std::move(encoder)),
      threads_(threads),
      schema_(std::make_shared<const Schema>(schema_for(settings_))),
      packer_(settings_.method, settings_.row_length, group_rows_for(settings_)) {}

Schema Tokenization::schema_for(const PackSettings& settings) {
  if (settings.row_length > 0) return layout_schema(settings);
  const auto largest =
      std::max<int64_t>({settings.tokenizer ? settings.tokenizer->description().vocabulary_size - 1 : INT32_MAX,
                         settings.framing.bos.value_or(0), settings.framing.eos.value_or(0)});
  return {{Field("tokens", "+l", {Field("item", largest <= UINT16_MAX ? "S" : "i")})}};
}

Batch Tokenization::push(const Field& field, const Array& column, const DocumentEncoder::OnBad& on_bad) {
  std::vector<uint8_t> is_valid(column.length);
  const Chunks chunks = encode(field, column, on_bad, is_valid);
  return settings_.row_length > 0 ? pack(chunks) : list(chunks, is_valid);
}

Tokenization::Chunks Tokenization::encode(const Field& field, const Array& column, const DocumentEncoder::OnBad& on_bad,
                                          std::vector<uint8_t>& is_valid) {
  std::vector<DocumentRef> documents;
  documents.reserve(column.length);
  std::vector<size_t> starts{0};
  for (int64_t row = 0, bytes = 0; row < column.length; ++row) {
    is_valid[row] = static_cast<uint8_t>(column.is_valid(row));
    bytes += documents.emplace_back(&column, row).weight();
    if (bytes < kChunkBytes && row + 1 < column.length) continue;
    starts.push_back(documents.size());
    bytes = 0;
  }
  Chunks chunks(starts.size() - 1);
  std::vector<std::vector<std::pair<size_t, Error>>> bad(chunks.size());
  const auto encode_chunk = [&](size_t chunk) {
    const auto note = [&](size_t document, Error error) {
      bad[chunk].emplace_back(starts[chunk] + document, std::move(error));
    };
    const auto own = std::span(documents).subspan(starts[chunk], starts[chunk + 1] - starts[chunk]);
    chunks[chunk] = encoder_->encode(field, own, note, pool_);
  };
  parallel_for(chunks.size(), threads_, encode_chunk);
  for (auto& errors : bad) {
    for (auto& [row, error] : errors) {
      is_valid[row] = 0;
      on_bad(documents_ + row, std::move(error));
    }
  }
  documents_ += column.length;
  return chunks;
}

Batch Tokenization::list(const Chunks& chunks, std::span<const uint8_t> is_valid) {
  const Field& field = schema_->fields[0];
  const int32_t width = field.children[0].shape.width;
  std::vector<uint32_t> starts;
  int64_t tokens = 0;
  for (const auto& chunk : chunks) {
    for (const std::span<const TokenId> ids : chunk->ids)
      starts.push_back(std::exchange(tokens, tokens + std::ssize(ids)));
  }
  ArrayBuilder builder(field, pool_);
  builder.expect(std::ssize(starts), tokens * width);
  builder.extend_lists(starts);
  builder.mark_last(is_valid);
  const auto append = width == sizeof(uint16_t) ? append_ids<uint16_t> : append_ids<TokenId>;
  for (const auto& chunk : chunks) append(chunk->storage.ids(), builder.child(0));
  const int64_t rows = builder.length();
  return {schema_, std::make_shared<const std::vector<Array>>(1, builder.finish()), 0, rows, rows};
}

Batch Tokenization::pack(const Chunks& chunks) {
  std::vector<PackedRows> groups;
  size_t first_held = 0;
  for (const auto& chunk : chunks) {
    held_.push_back(chunk);
    for (std::span<const TokenId> ids : chunk->ids) {
      while (!(ids = ids.subspan(packer_.add(ids))).empty()) {
        groups.push_back(packer_.finish(std::nullopt));
        first_held = held_.size() - 1;
      }
    }
  }
  Batch batch = lay_out_groups(groups);
  held_.erase(held_.begin(), held_.begin() + static_cast<int64_t>(first_held));
  return batch;
}

Batch Tokenization::finish() {
  if (settings_.row_length == 0) return list({}, {});
  const PackedRows last = packer_.finish(std::nullopt);
  return lay_out_groups({&last, 1});
}

Batch Tokenization::lay_out_groups(std::span<const PackedRows> groups) {
  std::vector<PackedRow> rows;
  for (const PackedRows& group : groups) {
    for (int64_t row = 0; row < group.rows(); ++row) rows.push_back(group.row(row));
  }
  const auto arrays = std::make_shared<const std::vector<Array>>(lay_out(settings_, rows, pool_));
  return {schema_, arrays, 0, std::ssize(rows), std::ssize(rows)};
}

}  // namespace headrace
