#include "headrace/dataset/column_names.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "headrace/base/error.h"
#include "headrace/base/utf8.h"
#include "headrace/dataset/file_names.h"

namespace headrace {
namespace {

constexpr size_t kSuggestions = 5;

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> distances(to.size() + 1);
  std::iota(distances.begin(), distances.end(), 0);
  for (const char letter : from) {
    size_t diagonal = distances[0]++;
    for (size_t i = 1; i <= to.size(); ++i) {
      const size_t replaced = diagonal + static_cast<size_t>(letter != to[i - 1]);
      diagonal = std::exchange(distances[i], std::min({replaced, distances[i] + 1, distances[i - 1] + 1}));
    }
  }
  return distances.back();
}

std::string suggest_names(std::span<const Field> fields, const std::string& missing) {
  std::multimap<size_t, std::string_view> by_distance;
  for (const Field& field : fields) {
    by_distance.emplace(edit_distance(to_lower_case(missing), to_lower_case(field.name)), field.name);
  }
  std::string hint;
  const std::string_view opening = fields.size() > kSuggestions ? "the nearest names are '" : "the columns are '";
  for (size_t count = 0; const auto& [distance, name] : by_distance) {
    if (count++ == kSuggestions) break;
    hint += concat(hint.empty() ? opening : ", '", name, "'");
  }
  return hint;
}

}  // namespace

std::vector<size_t> find_columns(std::span<const Field> fields, const std::vector<std::string>& names) {
  std::multimap<std::string_view, size_t> places;
  for (size_t place = 0; place < fields.size(); ++place) places.emplace(fields[place].name, place);
  std::vector<size_t> columns;
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second) fail(ErrorKind::Usage, "the column '", name, "' is selected twice");
    const auto [first, last] = places.equal_range(name);
    if (first == last) {
      throw Error(ErrorKind::Usage, concat("there is no column '", name, "'"), suggest_names(fields, name));
    }
    for (auto place = first; place != last; ++place) columns.push_back(place->second);
  }
  return columns;
}

void check_names(std::span<const Field> fields) {
  for (const Field& field : fields) {
    for (const std::string* text : {&field.name, &field.format}) {
      if (!is_utf8(*text)) corrupt("a name in its schema is not UTF-8");
    }
    check_names(field.children);
  }
}

}  // namespace headrace
