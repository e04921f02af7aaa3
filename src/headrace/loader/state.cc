#include "headrace/loader/state.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "headrace/base/error.h"

namespace headrace {
namespace {

constexpr int64_t kVersion = 1;
// So that sums of positions cannot overflow.
constexpr int64_t kMaxCount = int64_t{1} << 60;

constexpr std::array<std::string_view, 3> kShuffleNames = {"none", "blocks", "rows"};
constexpr std::array<std::string_view, 3> kLastBatchNames = {"short", "pad", "drop"};

std::string_view name_of(Shuffle shuffle) { return kShuffleNames[static_cast<size_t>(shuffle)]; }
std::string_view name_of(LastBatch last_batch) { return kLastBatchNames[static_cast<size_t>(last_batch)]; }

class StateReader {
 public:
  explicit StateReader(const std::string& json) : root_(parser_.parse(json)) {}

  int64_t count(const char* key) const {
    int64_t value = 0;
    if (root_[key].get(value) != simdjson::SUCCESS || value < 0 || value > kMaxCount) refuse(key);
    return value;
  }

  /// Written as text, since not every JSON library keeps 64 bits.
  uint64_t bits(const char* key) const {
    const std::string_view digits = text(key);
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc{} || end != digits.data() + digits.size()) refuse(key);
    return value;
  }

  template <class Choice>
  Choice choice(const char* key, const std::array<std::string_view, 3>& names) const {
    const auto* found = std::ranges::find(names, text(key));
    if (found == names.end()) refuse(key);
    return static_cast<Choice>(found - names.begin());
  }

  [[noreturn]] static void refuse(const char* key) {
    throw Error(ErrorKind::Usage, concat("this is not a loader's state: '", key, "' is missing or invalid"),
                "pass what state_dict() returned");
  }

 private:
  std::string_view text(const char* key) const {
    std::string_view value;
    if (root_[key].get(value) != simdjson::SUCCESS) refuse(key);
    return value;
  }

  simdjson::dom::parser parser_;
  simdjson::simdjson_result<simdjson::dom::element> root_;
};

}  // namespace

SavedState SavedState::from_json(const std::string& json) {
  const StateReader reader(json);
  if (const int64_t version = reader.count("version"); version != kVersion) {
    throw Error(ErrorKind::Unsupported,
                concat("the state has format version ", version, ", and this release reads ", kVersion),
                "upgrade headrace");
  }
  SavedState state;
  state.position = {reader.count("epoch"), reader.count("step")};
  state.order = {.batch_size = reader.count("batch_size"),
                 .shuffle = reader.choice<Shuffle>("shuffle", kShuffleNames),
                 .seed = reader.bits("seed"),
                 .last_batch = reader.choice<LastBatch>("last_batch", kLastBatchNames),
                 .window_rows = reader.count("shuffle_window"),
                 .piece_rows = reader.count("piece_rows")};
  if (state.order.shuffle == Shuffle::Rows) {
    if (state.order.window_rows < 1 || state.order.window_rows > kMaxRowsTogether)
      StateReader::refuse("shuffle_window");
    if (state.order.piece_rows < 1) StateReader::refuse("piece_rows");
  }
  state.rows = reader.count("rows");
  state.fingerprint = reader.bits("fingerprint");
  return state;
}

std::string SavedState::to_json() const {
  return concat(R"({"version":)", kVersion, R"(,"epoch":)", position.epoch, R"(,"step":)", position.step,
                R"(,"batch_size":)", order.batch_size, R"(,"shuffle":")", name_of(order.shuffle), R"(","seed":")",
                order.seed, R"(","last_batch":")", name_of(order.last_batch), R"(","shuffle_window":)",
                order.window_rows, R"(,"piece_rows":)", order.piece_rows, R"(,"rows":)", rows, R"(,"fingerprint":")",
                fingerprint, R"("})");
}

void SavedState::check_matches(const SavedState& current) const {
  std::string differences;
  const auto note = [&](const std::string& text) { differences += concat(differences.empty() ? "" : "; ", text); };
  const auto compare = [&](const char* name, const auto& saved, const auto& now) {
    if (saved != now) note(concat(name, " was ", saved, " and is now ", now));
  };
  compare("the number of rows in the data", rows, current.rows);
  if (rows == current.rows && fingerprint != current.fingerprint) note("the data has other files or rows");
  compare("batch_size", order.batch_size, current.order.batch_size);
  compare("shuffle", name_of(order.shuffle), name_of(current.order.shuffle));
  compare("last_batch", name_of(order.last_batch), name_of(current.order.last_batch));
  if (order.shuffle != Shuffle::None) compare("seed", order.seed, current.order.seed);
  if (order.shuffle == current.order.shuffle) compare("shuffle_window", order.window_rows, current.order.window_rows);
  if (differences.empty()) return;
  throw Error(ErrorKind::Usage, concat("the state is from another run: ", differences),
              "resume with the data and settings that it was saved with, or start an epoch with set_epoch()");
}

}  // namespace headrace
