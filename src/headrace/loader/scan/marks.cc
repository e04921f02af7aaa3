#include "headrace/loader/scan/marks.h"

#include <algorithm>
#include <charconv>
#include <string_view>

#include "headrace/base/error.h"
#include "headrace/base/hash.h"

namespace headrace {
namespace {

/// Shows every number to `visit`, which may change it, and each list before its items.
template <class Visit, class VisitList>
void for_each_number(LaneMark& lane, const Visit& visit, const VisitList& visit_list) {
  visit(lane.step);
  visit(lane.round);
  visit_list(lane.streams);
  for (StreamMark& stream : lane.streams) {
    ReadMark& mark = stream.group;
    for (int64_t* number : {&stream.rows, &stream.spent, &mark.round, &mark.pass, &mark.borrowed, &mark.rows_in_round,
                            &mark.rows_in_pass, &mark.turn, &mark.row, &mark.token}) {
      visit(*number);
    }
    visit_list(mark.tracks);
    for (TrackMark& track : mark.tracks) {
      visit(track.stretch);
      visit(track.portion);
    }
  }
}

}  // namespace

std::string LaneMark::spell(uint64_t key) const {
  std::string text;
  const auto write = [&](int64_t number) { text += concat(number, "."); };
  LaneMark copy = *this;
  for_each_number(copy, write, [&](const auto& list) { write(std::ssize(list)); });
  return concat(text, hash_bytes(as_bytes(text), key));
}

std::optional<LaneMark> LaneMark::read(const std::string& text, uint64_t key) {
  std::string_view rest = text;
  const auto read_number = [&](int64_t& number) {
    const std::string_view digits = rest.substr(0, rest.find('.'));
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    number = std::clamp<int64_t>(number, 0, int64_t{1} << 62);
    rest.remove_prefix(std::min(digits.size() + 1, rest.size()));
  };
  const auto read_size = [&](auto& list) {
    int64_t size = 0;
    read_number(size);
    list.resize(std::min(size, std::ssize(rest)));
  };
  LaneMark mark;
  for_each_number(mark, read_number, read_size);
  return mark.spell(key) == text ? std::optional(std::move(mark)) : std::nullopt;
}

}  // namespace headrace
