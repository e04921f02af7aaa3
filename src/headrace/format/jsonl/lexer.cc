#include "headrace/format/jsonl/lexer.h"

#include <algorithm>

#include "headrace/base/error.h"
#include "headrace/base/utf8.h"
#include "headrace/format/literal/excerpt.h"

namespace headrace::jsonl {
namespace {

using literal::excerpt;

constexpr const char* kWhatJsonlIs = "JSONL has one object on each line";

}  // namespace

std::string_view Lexer::key() {
  if (peek() != '"') fail_expecting("a key in double quotes");
  const std::string_view name = string();
  if (!take(':')) fail_expecting("':'");
  return name;
}

std::string_view Lexer::string() {
  scratch_.truncate(0);
  append_string(scratch_);
  return as_text(scratch_.bytes());
}

void Lexer::append_string(GrowingBuffer& out) {
  // Room for the whole rest of the line, in every column, could be far more than the line. So it follows what the
  // column holds already.
  constexpr int64_t kLeastAtOnce = 128;
  constexpr int64_t kMostAtOnce = 4 * kKiB;
  StringRun run{.at = at_ + 1};
  for (bool has_more = true; has_more;) {
    const int64_t size = std::min(end_ - run.at, std::clamp(out.size(), kLeastAtOnce, kMostAtOnce));
    const uint8_t* stop = run.at + size;
    run.out = out.extend(size);
    kernels_.unescape(run, stop);
    const int64_t end = run.out - out.data();
    has_more = run.at >= stop && run.at < end_;
    if (end > out.size()) [[unlikely]] {
      // What lies in the slack would not move with the buffer, if that grew.
      const auto excess = load<std::array<uint8_t, BufferPool::kSlack>>(out.data() + out.size());
      out.append(excess.data(), end - out.size());
    }
    out.truncate(end);
  }
  end_string(run);
}

void Lexer::skip_string() {
  StringRun run{.at = at_ + 1};
  kernels_.check(run, end_);
  end_string(run);
}

void Lexer::end_string(const StringRun& run) {
  if (run.at >= end_ || *run.at != '"') fail_in_string(run.at);
  if (const std::string_view text = as_text({at_, run.at}); run.may_be_wide && !is_utf8(text)) {
    fail_at(at_ + valid_utf8_size(text), "the text is not valid UTF-8", "save the file as UTF-8");
  }
  at_ = run.at + 1;
}

Bytes Lexer::skip_value(int depth) {
  if (depth > kMaxDepth) fail_at(at_, concat("values are nested over ", kMaxDepth, " deep"));
  const uint8_t first = peek();
  const uint8_t* start = at_;
  switch (first) {
    case '"': skip_string(); break;
    case 't':
    case 'f': boolean(); break;
    case 'n': null(); break;
    case '[':
      for (bool has_item = first_item(); has_item; has_item = next_item()) {
        skip_small_integers();
        skip_value(depth + 1);
      }
      break;
    case '{':
      for (bool has_member = first_member(); has_member; has_member = next_member()) {
        if (peek() != '"') fail_expecting("a key in double quotes");
        skip_string();
        if (!take(':')) fail_expecting("':'");
        skip_value(depth + 1);
      }
      break;
    default: number();
  }
  return {start, at_};
}

void Lexer::fail_at(const uint8_t* at, std::string_view cause, std::string_view hint) const {
  throw Error(ErrorKind::Corrupt, concat("byte ", at - start_ + 1, ": ", cause), std::string(hint));
}

void Lexer::fail_expecting(std::string_view expected) const {
  if (at_ < end_) fail_at(at_, concat("invalid JSON: expected ", expected, " at `", excerpt(rest()), "`"));
  fail_at(at_, concat("invalid JSON: the line ends where ", expected, " should be"),
          "the file may be cut short, or the object may span several lines");
}

void Lexer::fail_on_value() const { fail_expecting("a value"); }

void Lexer::fail_in_string(const uint8_t* at) const {
  if (at >= end_) {
    fail_at(at_, "invalid JSON: the string that starts here does not end on this line",
            "the file may be cut short, or the string may hold a line break that is not written as \\n");
  }
  if (*at != '\\') fail_at(at, concat("invalid JSON: a string holds the control character ", *at, ", unescaped"));
  const Bytes escape = Bytes(at, end_).first(std::min<int64_t>(end_ - at, at[1] == 'u' ? 6 : 2));
  if (escape.size() == 6 && read_hex(at + 2) <= 0xffff) {
    fail_at(at,
            concat("the escape ", excerpt(escape), " is a lone surrogate: half a character, which UTF-8 cannot hold"));
  }
  fail_at(at, concat("invalid JSON: `", excerpt(escape), "` is not an escape"));
}

void Lexer::fail_on_other_line() const {
  throw Error(ErrorKind::Corrupt, concat("it is not a JSON object: `", excerpt(rest()), "`"), kWhatJsonlIs);
}

void Lexer::fail_on_remainder() const {
  fail_at(at_, concat("the object is followed by `", excerpt(rest()), "`"), kWhatJsonlIs);
}

}  // namespace headrace::jsonl
