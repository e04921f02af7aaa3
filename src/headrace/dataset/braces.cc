#include "headrace/dataset/braces.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "headrace/base/error.h"

namespace headrace {
namespace {

constexpr size_t kMostNames = 1'000'000;
constexpr size_t kMostDigits = 18;

void check_count(size_t names) {
  if (names <= kMostNames) return;
  throw Error(ErrorKind::Usage, "its braces stand for more than a million names", "name the folder, or use a glob");
}

bool is_number(std::string_view text) {
  return !text.empty() && text.size() <= kMostDigits && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::vector<std::string> count_through(const std::string& first, const std::string& last) {
  const auto is_padded = [](const std::string& number) { return number.size() > 1 && number[0] == '0'; };
  const size_t width = is_padded(first) || is_padded(last) ? std::max(first.size(), last.size()) : 0;
  const int64_t from = std::stoll(first);
  const int64_t to = std::stoll(last);
  check_count(std::abs(to - from) + 1);
  std::vector<std::string> numbers;
  for (int64_t index = 0; index <= std::abs(to - from); ++index) {
    std::string& digits = numbers.emplace_back(concat(from <= to ? from + index : from - index));
    digits.insert(0, std::max(width, digits.size()) - digits.size(), '0');
  }
  return numbers;
}

std::vector<std::string> choices_in(const std::string& inside) {
  if (const size_t dots = inside.find(".."); dots != std::string::npos) {
    const std::string first = inside.substr(0, dots);
    const std::string last = inside.substr(dots + 2);
    if (is_number(first) && is_number(last)) return count_through(first, last);
  }
  if (inside.find(',') == std::string::npos) return {concat("{", inside, "}")};
  std::vector<std::string> choices(1);
  for (const char letter : inside) {
    if (letter == ',') {
      choices.emplace_back();
    } else {
      choices.back() += letter;
    }
  }
  return choices;
}

}  // namespace

std::vector<std::string> expand_braces(const std::string& pattern) {
  std::vector<std::string> names(1);
  size_t done = 0;
  for (size_t close = pattern.find('}'); close != std::string::npos; close = pattern.find('}', close + 1)) {
    const size_t open = pattern.rfind('{', close);
    if (open == std::string::npos || open < done) continue;
    const std::vector<std::string> choices = choices_in(pattern.substr(open + 1, close - open - 1));
    check_count(names.size() * choices.size());
    const std::string between = pattern.substr(done, open - done);
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& choice : choices) longer.push_back(concat(name, between, choice));
    }
    names = std::move(longer);
    done = close + 1;
  }
  for (std::string& name : names) name += pattern.substr(done);
  return names;
}

}  // namespace headrace
