#include "headrace/format/jsonl/keys.h"

namespace headrace::jsonl {

int32_t Keys::find_or_add(std::string_view name) {
  if (const auto found = numbers_.find(name); found != numbers_.end()) return found->second;
  numbers_.emplace(name, size());
  names_.emplace_back(name);
  steps_.emplace_back();
  return size() - 1;
}

int32_t Keys::read_next(Lexer& lexer, int32_t previous) {
  const uint8_t* start = lexer.rest().data();
  const bool has_member = previous == kNone ? lexer.first_member() : lexer.next_member();
  const int32_t key = has_member ? find_or_add(lexer.key()) : kNone;
  if (has_member) lexer.peek();
  Step& step = steps_[previous + 1];
  step.key = key;
  step.size = lexer.rest().data() - start;
  step.words.resize((step.size + 7) / 8);
  std::memcpy(step.words.data(), start, step.size);
  return key;
}

}  // namespace headrace::jsonl
