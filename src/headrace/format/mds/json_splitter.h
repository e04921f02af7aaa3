#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace headrace::mds {

/// Cuts the objects of one list out of a JSON object that arrives in pieces, since a parser would hold all of it.
/// It checks nothing: parse the objects and the outline.
class JsonSplitter {
 public:
  using Visitor = std::function<void(std::string_view object)>;

  JsonSplitter(std::string_view list_key, Visitor visit);

  void add(std::string_view piece);

  /// The text so far, with a 0 in place of each object.
  const std::string& outline() const { return outline_; }

 private:
  /// Each returns how much of the text it took.
  size_t scan_outline(std::string_view text);
  size_t scan_object(std::string_view text);
  /// Follows strings and nesting. True if the character lies outside every string.
  bool step(char character);

  std::string quoted_key_;
  Visitor visit_;
  std::string outline_;
  /// The part of an object that earlier pieces held.
  std::string object_;
  int depth_ = 0;
  bool in_string_ = false;
  bool is_escaped_ = false;
  bool follows_key_ = false;
  bool in_object_ = false;
};

}  // namespace headrace::mds
