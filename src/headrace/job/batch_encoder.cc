#include "headrace/job/batch_encoder.h"

#include "headrace/base/error.h"
#include "headrace/column/bitmap.h"

namespace headrace {
namespace {

/// Small enough to keep the threads level and a share's ids in cache.
constexpr int64_t kTextBytesInShare = 256 * kKiB;

template <class T>
Buffer copy_values(std::span<T> values, BufferPool& pool) {
  return pool.copy({reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes()});
}

}  // namespace

/// Consecutive texts that one thread encodes into one chunk of the result.
struct BatchEncoder::Share {
  template <class SizeOf>
  static void divide(const Array* column, int64_t rows, const SizeOf& size_of, std::vector<Share>& shares) {
    constexpr int64_t kBytesPerRow = 16;
    for (int64_t row = 0; row < rows;) {
      const int64_t start = row;
      for (int64_t bytes = 0; row < rows && bytes < kTextBytesInShare; ++row) bytes += kBytesPerRow + size_of(row);
      shares.push_back({.column = column, .start = start, .count = row - start});
    }
  }

  Array to_chunk(const Field& type, const TokenRows& rows, BufferPool& pool) const {
    Array lists{.shape = type.shape, .length = rows.rows(), .offsets = copy_values(rows.offsets(), pool)};
    lists.children.push_back(
        {.shape = type.children[0].shape, .length = std::ssize(rows.ids()), .values = copy_values(rows.ids(), pool)});
    if (column != nullptr && !column->validity.empty()) {
      BitmapBuilder validity(pool);
      validity.append(column->validity.data(), column->offset + start, count);
      lists.validity = validity.finish();
    }
    return lists;
  }

  /// The array that they lie in, if they are not code points.
  const Array* column = nullptr;
  int64_t start = 0;
  int64_t count = 0;
};

Field BatchEncoder::field() { return {"", "+L", {Field("item", "i")}}; }

std::vector<Array> BatchEncoder::encode(std::span<const Array> columns, const Options& options) {
  std::vector<Share> shares;
  for (const Array& column : columns) {
    const auto size_of = [&](int64_t row) { return column.is_valid(row) ? std::ssize(column.bytes_at(row)) : 0; };
    Share::divide(&column, column.length, size_of, shares);
  }
  return encode_shares(shares, {}, options);
}

std::vector<Array> BatchEncoder::encode(std::span<const CodePoints> texts, const Options& options) {
  std::vector<Share> shares;
  const auto size_of = [&](int64_t row) { return static_cast<int64_t>(texts[row].length); };
  Share::divide(nullptr, std::ssize(texts), size_of, shares);
  return encode_shares(shares, texts, options);
}

TokenRows BatchEncoder::encode_one(CodePoints text, Framing framing) {
  TokenRows rows(pool_);
  encode_code_points({&text, 1}, framing, rows);
  return rows;
}

std::vector<Array> BatchEncoder::encode_shares(std::span<const Share> shares, std::span<const CodePoints> texts,
                                               const Options& options) {
  const Field type = field();
  std::vector<Array> chunks(shares.size());
  const auto encode_share = [&](size_t index) {
    const Share& share = shares[index];
    TokenRows rows(pool_);
    rows.keep_until(rows.extend(kTextBytesInShare));
    try {
      if (share.column != nullptr) {
        encoders_.borrow()->encode(*share.column, share.start, share.count, options.framing, rows);
      } else {
        encode_code_points(texts.subspan(share.start, share.count), options.framing, rows);
      }
    } catch (Error& error) {
      int64_t row = rows.rows();
      for (const Share& earlier : shares.first(index)) row += earlier.count;
      error.add_place(concat("text ", row));
      throw;
    }
    chunks[index] = share.to_chunk(type, rows, pool_);
  };
  parallel_for(shares.size(), options.threads, encode_share, options.poll);
  return chunks;
}

void BatchEncoder::encode_code_points(std::span<const CodePoints> texts, Framing framing, TokenRows& output) {
  int64_t needed = 0;
  for (const CodePoints& text : texts) needed += text.space_needed();
  const Buffer converted = pool_.allocate(needed);
  char* space = converted.as<char>();
  std::vector<std::string_view> views;
  for (const CodePoints& text : texts) {
    const std::optional<std::string_view> view = text.to_utf8(space);
    if (!view) break;
    views.push_back(*view);
  }
  encoders_.borrow()->encode(views, framing, output);
  if (views.size() < texts.size()) corrupt("the text holds a lone surrogate, which UTF-8 cannot encode");
}

}  // namespace headrace
