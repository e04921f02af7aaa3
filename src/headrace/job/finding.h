#pragma once

#include <span>
#include <string>

namespace headrace {

/// What is wrong with one file.
struct Finding {
  std::string file;
  /// Such as "row group 3: column 'price'". Empty if the fault is the whole file's.
  std::string place;
  std::string cause;
};

/// Takes an error's message apart. `places` are where in the file it may have arisen, outermost first.
Finding to_finding(std::string message, const std::string& file, std::span<const std::string> places = {});

/// The same, with the line or the record that the message names.
Finding to_finding_in_records(std::string message, const std::string& file);

}  // namespace headrace
