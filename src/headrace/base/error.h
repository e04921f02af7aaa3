#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace headrace {

/// Joins text and integers into one string.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<class Part>(const Part& part) {
    if constexpr (std::integral<Part>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

/// A size as people write it, rounded up: "48MB".
std::string describe_size(int64_t bytes);

enum class ErrorKind : uint8_t { Usage, Io, Corrupt, Unsupported, Internal };

/// The engine's one exception. Each layer that it passes adds what it knows of the place, so that it reads
/// "a.parquet: row group 3: column 'price': page at byte 512: checksum mismatch".
class Error : public std::exception {
 public:
  Error(ErrorKind kind, std::string cause, std::string hint = {})
      : kind_(kind), message_(std::move(cause)), hint_(std::move(hint)) {}

  void add_place(std::string_view place) { message_ = concat(place, ": ", message_); }

  ErrorKind kind() const { return kind_; }
  const std::string& hint() const { return hint_; }
  const std::string& message() const { return message_; }
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  ErrorKind kind_;
  std::string message_;
  std::string hint_;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, const Parts&... parts) {
  throw Error(kind, concat(parts...));
}

template <class... Parts>
[[noreturn]] void corrupt(const Parts&... parts) {
  fail(ErrorKind::Corrupt, parts...);
}

/// Throws an I/O error for the system's error `code`.
[[noreturn]] void fail_system(std::string_view action, int code);

/// Runs `action`, adding the place to any error. The place's parts are joined only then.
template <class Action, class... Parts>
decltype(auto) at_place(const Action& action, const Parts&... place) {
  try {
    return action();
  } catch (Error& error) {
    error.add_place(concat(place...));
    throw;
  }
}

}  // namespace headrace
