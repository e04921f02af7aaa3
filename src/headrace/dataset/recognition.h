#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "headrace/dataset/found_file.h"
#include "headrace/dataset/scoped_session.h"
#include "headrace/exec/parallel.h"
#include "headrace/format/format.h"

namespace headrace {

void refuse_lfs_pointer(Bytes head);

/// Tells data from other files, and one format from another. Thread-safe.
class Recogniser {
 public:
  /// With `given_format`, every data file is taken to have it.
  Recogniser(Formats formats, const std::optional<std::string>& given_format, const FormatOptions& options);
  /// Of formats that have their options already.
  explicit Recogniser(Formats formats) : formats_(std::move(formats)) {}

  const Formats& formats() const { return formats_; }
  /// Null if none was given.
  const Format* given() const { return given_.get(); }

  /// Drops the files that are not data. One that may be damaged data stays, so that opening it fails.
  void keep_data_files(std::vector<FoundFile>& files, ScopedSession& session, const Poll& poll) const;

  /// The format of a data file that starts with `head`. Content counts for more than the extension, except among
  /// record formats, which may start alike.
  std::shared_ptr<const Format> format_of(const std::filesystem::path& path, Bytes head, ByteSource& file,
                                          BufferPool& pool) const;

  /// The record format that a file's name, or the user, says that it has. Null if there is none.
  std::shared_ptr<const Format> record_format_of(const std::filesystem::path& path) const;

  /// An unknown name is an error.
  std::shared_ptr<const Format> format_named(const std::string& name) const;

  /// Those of the formats that files may have.
  std::vector<const Manifest*> manifests() const;

  /// A hint that lists the formats.
  std::string describe_formats() const;

 private:
  void drop_side_files(std::vector<FoundFile>& files) const;
  void drop_unrecognised(std::vector<FoundFile>& files, std::vector<FoundFile>& left_out, ScopedSession& session,
                         const Poll& poll) const;

  std::shared_ptr<const Format> by_content(Bytes head) const;
  std::shared_ptr<const Format> by_compressed_content(Bytes head, ByteSource& file, BufferPool& pool) const;
  std::shared_ptr<const Format> by_extension(const std::filesystem::path& path) const;
  bool is_compressed_data(const std::filesystem::path& path) const;

  Formats formats_;
  std::shared_ptr<const Format> given_;
};

}  // namespace headrace
