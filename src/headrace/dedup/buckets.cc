#include "headrace/dedup/buckets.h"

#include <algorithm>
#include <utility>

namespace headrace::dedup {
namespace {

// Half of each bucket's last chunk is wasted, which this keeps to a sixteenth of the memory.
int64_t choose_chunk_bytes(size_t buckets, int64_t entry_bytes, int64_t memory) {
  // An odd number of cache lines, so that buckets which fill at one pace do not compete for cache sets.
  constexpr int64_t kLargest = 16 * kKiB + 64;
  return round_up(std::clamp<int64_t>(memory / static_cast<int64_t>(8 * buckets), 1, kLargest), entry_bytes);
}

}  // namespace

Buckets::Buckets(size_t count, int64_t entry_bytes, int64_t memory, ByteSink& sink)
    : entry_bytes_(entry_bytes),
      chunk_bytes_(choose_chunk_bytes(count, entry_bytes, memory)),
      unallocated_(memory),
      sink_(sink),
      rooms_(count),
      chunks_(count),
      written_(count) {}

void Buckets::add_chunk(size_t bucket) {
  if (free_chunks_.empty() && unallocated_ <= 0) write_all();
  // A bucket that is being drained may hold every chunk.
  if (free_chunks_.empty()) allocate_chunks();
  uint8_t* chunk = free_chunks_.back();
  free_chunks_.pop_back();
  chunks_[bucket].push_back(chunk);
  rooms_[bucket] = {chunk, chunk + chunk_bytes_};
}

void Buckets::allocate_chunks() {
  constexpr int64_t kSlabBytes = 2 * kMiB - BufferPool::kSlack;
  const int64_t count = std::max<int64_t>(std::min(unallocated_, kSlabBytes) / chunk_bytes_, 1);
  const Buffer& slab = slabs_.emplace_back(pool_.allocate(count * chunk_bytes_));
  unallocated_ -= slab.size();
  for (int64_t i = count - 1; i >= 0; --i) free_chunks_.push_back(slab.data() + i * chunk_bytes_);
}

std::vector<std::span<uint8_t>> Buckets::take_chunks(size_t bucket) {
  std::vector<std::span<uint8_t>> taken;
  for (uint8_t* chunk : std::exchange(chunks_[bucket], {})) taken.emplace_back(chunk, chunk_bytes_);
  if (!taken.empty()) taken.back() = {taken.back().data(), rooms_[bucket].next};
  rooms_[bucket] = {};
  return taken;
}

void Buckets::write_all() {
  std::vector<Bytes> pieces;
  int64_t end = sink_.size();
  for (size_t bucket = 0; bucket < chunks_.size(); ++bucket) {
    const int64_t start = end;
    for (const std::span<uint8_t> chunk : take_chunks(bucket)) {
      pieces.emplace_back(chunk);
      free_chunks_.push_back(chunk.data());
      end += std::ssize(chunk);
    }
    if (end > start) written_[bucket].push_back({start, end - start});
  }
  if (!pieces.empty()) sink_.write_pieces(pieces);
}

std::vector<Section> Buckets::finish() {
  write_all();
  std::vector<Section> sections;
  for (size_t bucket = 0; bucket < written_.size(); ++bucket) {
    for (const ByteRange range : written_[bucket]) sections.push_back({bucket, range});
  }
  return sections;
}

void Buckets::drain(size_t bucket, Spill& spill, const std::function<void(Bytes)>& visit) {
  for (const std::span<uint8_t> chunk : take_chunks(bucket)) {
    visit(chunk);
    free_chunks_.push_back(chunk.data());
  }
  const int64_t step = round_up(256 * kKiB, entry_bytes_);
  std::vector<uint8_t> buffer;
  for (const ByteRange range : std::exchange(written_[bucket], {})) {
    for (int64_t at = range.offset; at < range.end(); at += step) {
      buffer.resize(std::min(step, range.end() - at));
      spill.take({at, std::ssize(buffer)}, buffer.data());
      visit(buffer);
    }
  }
}

}  // namespace headrace::dedup
