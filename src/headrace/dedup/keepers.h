#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "headrace/base/bytes.h"
#include "headrace/dedup/settings.h"

namespace headrace::dedup {

/// The kept members of one component, or as many as fit in memory, which are then a generation.
///
/// A member is compared with the component's first few keepers, with the first few that share each of its bands, and
/// with any that has the same sketch. So a giant component takes linear time. Each member carries how many places are
/// left in those lists, so that generations end at any point without changing what is compared.
class Keepers {
 public:
  /// How many keepers of a component are always compared.
  static constexpr size_t kUnindexed = 64;
  static constexpr uint8_t kPlacesInBand = 32;

  struct Match {
    /// Keepers are numbered as they are added.
    size_t keeper;
    int equal_bytes;
  };

  Keepers(const SignatureSettings& settings, int64_t memory);

  /// Forgets the keepers, for another component or the next generation of this one.
  void start(bool is_first_generation);
  bool is_full() const { return count_ >= capacity_; }
  Bytes sketch_of(size_t keeper) const { return Bytes(sketches_).subspan(keeper * sketch_bytes_, sketch_bytes_); }

  /// The first keeper with enough equal bytes. If there is none, it has taken those that it met from `places`, which
  /// has a count for each band.
  std::optional<Match> find(const uint8_t* sketch, int least_equal_bytes, std::span<uint8_t> places);
  /// Follows a `find` of the same sketch.
  void add(const uint8_t* sketch, std::span<const uint8_t> places);

 private:
  struct Slot {
    uint32_t tag = 0;
    /// Plus one.
    uint32_t keeper = 0;
  };

  void find_tags(const uint8_t* sketch);
  size_t first_slot(uint32_t tag) const { return (uint64_t{tag} * slots_.size()) >> 32; }
  size_t next_slot(size_t index) const { return index + 1 == slots_.size() ? 0 : index + 1; }
  void grow();
  void insert(Slot slot);

  size_t bands_;
  size_t band_bytes_;
  size_t sketch_bytes_;
  size_t capacity_;
  /// Of the last sketch that was looked up: one for each band, and then that of the whole.
  std::vector<uint32_t> tags_;
  size_t unindexed_ = kUnindexed;
  size_t count_ = 0;
  std::vector<uint8_t> sketches_;
  std::vector<Slot> slots_;
  size_t used_slots_ = 0;
};

}  // namespace headrace::dedup
