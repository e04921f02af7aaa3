#include "headrace/format/literal/calendar.h"

#include <chrono>

namespace headrace::literal {
namespace {

constexpr int64_t kSecondsInDay = 86'400;
// 0000-01-01 and 9999-12-31.
constexpr int64_t kFirstDay = -719'528;
constexpr int64_t kLastDay = 2'932'896;

/// Takes parts off the front of a text, and remembers whether one was wrong.
class Parts {
 public:
  explicit Parts(std::string_view text) : rest_(text) {}

  bool is_whole() const { return is_valid_ && rest_.empty(); }
  bool take(char expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int64_t days() {
    const int year = number(4, 9999);
    const unsigned month = number_after('-', 12);
    const auto date = std::chrono::year(year) / std::chrono::month(month) / number_after('-', 31);
    is_valid_ &= date.ok();
    return is_valid_ ? std::chrono::sys_days(date).time_since_epoch().count() : 0;
  }

  int64_t seconds() {
    const int hours = number(2, 23);
    const int minutes = hours * 60 + number_after(':', 59);
    return minutes * 60 + (take(':') ? number(2, 59) : 0);
  }

  int64_t fraction(int places) {
    if (!take('.')) return 0;
    is_valid_ &= has_digit();
    int64_t value = 0;
    for (; places > 0; --places) value = value * 10 + (has_digit() ? number(1, 9) : 0);
    while (take('0')) {
    }
    return value;
  }

  int64_t offset_seconds() {
    const bool is_west = take('-');
    if (!is_west && !take('+')) {
      take('Z');
      return 0;
    }
    const int hours = number(2, 23);
    const int64_t minutes = hours * 60 + (take(':') || has_digit() ? number(2, 59) : 0);
    return minutes * (is_west ? -60 : 60);
  }

 private:
  bool has_digit() const { return !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; }

  int number(int digits, int most) {
    int value = 0;
    for (; digits > 0 && has_digit(); --digits, rest_.remove_prefix(1)) value = value * 10 + (rest_[0] - '0');
    is_valid_ &= digits == 0 && value <= most;
    return value;
  }

  int number_after(char separator, int most) {
    is_valid_ &= take(separator);
    return number(2, most);
  }

  std::string_view rest_;
  bool is_valid_ = true;
};

char* print_digits(int64_t value, int count, char* out) {
  for (int i = count - 1; i >= 0; --i, value /= 10) out[i] = static_cast<char>('0' + value % 10);
  return out + count;
}

char* print_after(char separator, int64_t value, char* out) {
  *out = separator;
  return print_digits(value, 2, out + 1);
}

}  // namespace

Calendar::Calendar(std::string_view arrow_format)
    : has_date_(arrow_format[1] != 't'),
      has_time_(arrow_format[1] != 'd'),
      has_zone_(arrow_format.size() > 4),
      counts_days_(arrow_format[2] == 'D'),
      places_(counts_days_ ? 0 : 3 * static_cast<int>(std::string_view("smun").find(arrow_format[2]))) {}

int64_t Calendar::per_second() const {
  int64_t units = 1;
  for (int place = 0; place < places_; place += 3) units *= 1000;
  return units;
}

std::optional<int64_t> Calendar::parse(std::string_view text) const {
  Parts parts(text);
  const int64_t days = has_date_ ? parts.days() : 0;
  int64_t seconds = days * kSecondsInDay;
  int64_t fraction = 0;
  if (has_time_ && (!has_date_ || parts.take('T') || parts.take(' '))) {
    seconds += parts.seconds();
    fraction = parts.fraction(places_);
    if (has_date_) seconds -= parts.offset_seconds();
  }
  const __int128 value = counts_days_ ? days : static_cast<__int128>(seconds) * per_second() + fraction;
  if (!parts.is_whole() || value != static_cast<int64_t>(value)) return std::nullopt;
  return static_cast<int64_t>(value);
}

char* Calendar::print(int64_t value, char* out) const {
  const int64_t units = per_second();
  const int64_t per_day = counts_days_ ? 1 : units * kSecondsInDay;
  const int64_t time = (value % per_day + per_day) % per_day;
  if (has_date_) {
    const int64_t days = value / per_day - static_cast<int64_t>(value % per_day < 0);
    if (days < kFirstDay || days > kLastDay) return nullptr;
    const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
    out = print_digits(static_cast<int>(date.year()), 4, out);
    out = print_after('-', static_cast<unsigned>(date.month()), out);
    out = print_after('-', static_cast<unsigned>(date.day()), out);
    if (!has_time_) return out;
    *out++ = 'T';
  }
  const int64_t seconds = time / units;
  out = print_digits(seconds / 3600, 2, out);
  out = print_after(':', seconds / 60 % 60, out);
  out = print_after(':', seconds % 60, out);
  if (time % units != 0) {
    *out = '.';
    out = print_digits(time % units, places_, out + 1);
  }
  if (has_zone_) *out++ = 'Z';
  return out;
}

}  // namespace headrace::literal
