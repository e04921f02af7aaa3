#pragma once

#include <string>
#include <string_view>

#include "headrace/format/webdataset/tar.h"

// A sample is the neighbouring files that share a key. "images/0017.seg.png" has the key "images/0017", and fills the
// column "seg.png".
namespace headrace::webdataset {

inline constexpr std::string_view kKeyColumn = "__key__";

/// Reuses its memory from one entry to the next.
class MemberName {
 public:
  /// False if the entry belongs to no sample: a folder, a hidden file, one with no extension, or metadata.
  bool read(const tar::Entry& entry);

  std::string_view key() const { return std::string_view(path_).substr(0, dot_); }
  /// In lower case.
  std::string_view column() const { return std::string_view(path_).substr(dot_ + 1); }
  /// For messages.
  std::string quoted() const;

 private:
  std::string path_;
  size_t dot_ = 0;
};

/// Whether a path starts with a name such as "__meta__".
bool is_metadata(std::string_view path);

/// Calls `action(name, entry)` for each member of a record that has been framed.
template <class Action>
void for_each_member(Bytes record, MemberName& name, const Action& action) {
  while (const std::optional<tar::Entry> entry = tar::read_entry(record)) {
    if (name.read(*entry)) action(name, *entry);
    record = record.subspan(entry->stored_bytes);
  }
}

}  // namespace headrace::webdataset
