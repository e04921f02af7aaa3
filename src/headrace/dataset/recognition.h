#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "headrace/dataset/found_file.h"
#include "headrace/dataset/scoped_session.h"
#include "headrace/exec/parallel.h"
#include "headrace/format/format.h"

namespace headrace {

/// Tells data from other files, and one format from another. Thread-safe.
class Recogniser {
 public:
  /// With `given_format`, every data file is taken to have it.
  Recogniser(Formats formats, const std::optional<std::string>& given_format);

  /// Drops the files that are not data. One that may be damaged data stays, so that opening it fails.
  void keep_data_files(std::vector<FoundFile>& files, ScopedSession& session, const Poll& poll) const;

  /// The format of a data file that starts with `head`. Content counts for more than the extension.
  std::shared_ptr<const Format> format_of(const std::filesystem::path& path, Bytes head) const;

  /// An unknown name is an error.
  std::shared_ptr<const Format> format_named(const std::string& name) const;

  /// Those of the formats that files may have.
  std::vector<const Manifest*> manifests() const;

  /// A hint that lists the formats.
  std::string describe_formats() const;

 private:
  std::shared_ptr<const Format> by_content(Bytes head) const;
  std::shared_ptr<const Format> by_extension(const std::filesystem::path& path) const;
  bool is_compressed_data(const std::filesystem::path& path) const;

  Formats formats_;
  std::shared_ptr<const Format> given_;
};

}  // namespace headrace
