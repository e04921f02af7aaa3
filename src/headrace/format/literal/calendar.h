#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace headrace::literal {

/// Reads and writes one of Arrow's dates, times or timestamps in ISO 8601. A timestamp with a zone is written in UTC.
class Calendar {
 public:
  static constexpr int64_t kMostBytes = 40;

  Calendar() = default;
  explicit Calendar(std::string_view arrow_format);

  /// Nothing if it is no such text, or if the type would drop a part of it. Without an offset, it is taken as UTC.
  std::optional<int64_t> parse(std::string_view text) const;
  /// Returns the end, or null for a year outside 0 to 9999.
  char* print(int64_t value, char* out) const;

 private:
  int64_t per_second() const;

  bool has_date_ = false;
  bool has_time_ = false;
  bool has_zone_ = false;
  bool counts_days_ = false;
  /// After the seconds' point.
  int places_ = 0;
};

}  // namespace headrace::literal
