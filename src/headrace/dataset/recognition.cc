#include "headrace/dataset/recognition.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "headrace/base/error.h"
#include "headrace/dataset/file_names.h"
#include "headrace/dataset/reading_threads.h"
#include "headrace/dataset/records/file_stream.h"
#include "headrace/dataset/token_files.h"
#include "headrace/io/url.h"

namespace headrace {
namespace {

constexpr std::string_view kLfsPointerStart = "version https://git-lfs";
// Files that are left out by a guess may hold this much, or a part of what the data does.
constexpr int64_t kSmallSideBytes = 64 * kKiB;
constexpr int64_t kDataToSideRatio = 4;

template <class Predicate>
std::shared_ptr<const Format> find_format(const Formats& formats, const Predicate& is_wanted) {
  const auto found = std::ranges::find_if(formats, [&](const auto& format) { return is_wanted(*format); });
  return found == formats.end() ? nullptr : *found;
}

// Once side files are dropped: whether its extension is one that both they and data have, such as ".txt".
bool is_lookalike(const FoundFile& file) {
  if (file.is_named) return false;
  const std::string extension = data_extension_of(file.below_source.native());
  return is_side_file(file.below_source) || extension == ".txt" || extension == ".csv" || extension == ".tsv" ||
         extension == ".tar";
}

/// Whether it starts with two JSON objects, each on a line.
bool looks_like_jsonl(Bytes stored_head, ByteSource& file, BufferPool& pool) {
  constexpr int64_t kSearchedBytes = 256 * kKiB;
  try {
    const Wrapping wrapping = recognise_wrapping(stored_head, /*may_be_text=*/true);
    if (wrapping == Wrapping::None && !as_text(stored_head).starts_with("{\"")) return false;
    const Buffer head = read_decompressed_head(file, wrapping, kSearchedBytes, pool);
    const std::string_view text = as_text(head.bytes());
    return text.starts_with("{\"") && text.substr(std::min(text.find('\n'), text.size())).starts_with("\n{");
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Io) throw;
    return false;
  }
}

int64_t total_bytes(const std::vector<FoundFile>& files) {
  int64_t bytes = 0;
  for (const FoundFile& file : files) bytes += file.status.size;
  return bytes;
}

/// Moves the files that fit to `left_out`, unless all do.
template <class Predicate>
void set_aside(std::vector<FoundFile>& files, std::vector<FoundFile>& left_out, const Predicate& fits) {
  if (std::ranges::all_of(files, fits)) return;
  std::ranges::copy_if(files, std::back_inserter(left_out), fits);
  std::erase_if(files, fits);
}

// Lookalikes are data only where nothing else is, and then only those of one extension: the largest.
void choose_among_lookalikes(std::vector<FoundFile>& files, std::vector<FoundFile>& left_out) {
  std::map<std::string, int64_t> claims;
  bool has_other_data = false;
  for (const FoundFile& file : files) {
    if (!is_lookalike(file)) {
      has_other_data = true;
      continue;
    }
    claims[data_extension_of(file.below_source.native())] += file.status.size;
  }
  if (claims.empty()) return;
  const auto& [extension, claim] =
      *std::ranges::max_element(claims, {}, [](const auto& entry) { return entry.second; });
  // Some of "a.json.gz" may have been decompressed.
  const bool is_data = !has_other_data || std::ranges::any_of(files, [&](const FoundFile& file) {
    return !is_lookalike(file) && is_named_compressed(file.below_source.native()) &&
           data_extension_of(file.below_source.native()) == extension;
  });
  set_aside(files, left_out, [&](const FoundFile& file) {
    return is_lookalike(file) && (!is_data || data_extension_of(file.below_source.native()) != extension);
  });
}

void refuse_large_side_files(const std::vector<FoundFile>& files, const std::vector<FoundFile>& left_out) {
  if (files.empty() || total_bytes(left_out) <= std::max(kSmallSideBytes, total_bytes(files) / kDataToSideRatio))
    return;
  const auto size_of = [](const FoundFile& file) { return file.status.size; };
  throw Error(ErrorKind::Usage,
              concat(std::ranges::max(left_out, {}, size_of).status.path, ": it may be data, or only lie beside ",
                     std::ranges::max(files, {}, size_of).status.path),
              "name the data with a glob that spells out its extension, or with a list of those");
}

void refuse_decompressed_copies(const std::vector<FoundFile>& files) {
  std::map<std::string_view, const FoundFile*> by_plain_path;
  for (const FoundFile& file : files) {
    const std::string_view path = file.status.path;
    if (is_named_compressed(path)) by_plain_path.emplace(path.substr(0, path.rfind('.')), &file);
  }
  for (const FoundFile& file : files) {
    const auto found = by_plain_path.find(file.status.path);
    if (found == by_plain_path.end()) continue;
    throw Error(ErrorKind::Usage,
                concat(file.status.path, ": it seems to be a copy of ", found->second->status.path,
                       ", whose rows would come twice"),
                "remove one, or name the data with a glob that spells out its extension");
  }
}

}  // namespace

void refuse_lfs_pointer(Bytes head) {
  if (as_text(head).starts_with(kLfsPointerStart)) {
    throw Error(ErrorKind::Corrupt, "it is a Git LFS pointer, not the data", "run `git lfs pull` in its repository");
  }
}

Recogniser::Recogniser(Formats formats, const std::optional<std::string>& given_format, const FormatOptions& options)
    : formats_(std::move(formats)) {
  for (std::shared_ptr<const Format>& format : formats_) {
    if (auto configured = format->with_options(options)) format = std::move(configured);
  }
  if (given_format) given_ = format_named(*given_format);
}

std::shared_ptr<const Format> Recogniser::format_named(const std::string& name) const {
  if (auto format = find_format(formats_, [&](const Format& known) { return known.name() == name; })) return format;
  throw Error(ErrorKind::Usage, concat("unknown format '", name, "'"), describe_formats());
}

void Recogniser::keep_data_files(std::vector<FoundFile>& files, ScopedSession& session, const Poll& poll) const {
  choose_token_files(files, session.storage(), *this);
  drop_side_files(files);
  std::vector<FoundFile> left_out;
  if (!given_) drop_unrecognised(files, left_out, session, poll);
  const bool has_given_extension = given_ && std::ranges::any_of(files, [&](const FoundFile& file) {
                                     return by_extension(file.below_source) == given_;
                                   });
  if (has_given_extension) {
    std::erase_if(files, [&](const FoundFile& file) {
      const auto format = by_extension(file.below_source);
      return !file.is_named && format && format != given_;
    });
  }
  set_aside(files, left_out, [](const FoundFile& file) { return !file.is_named && describes_data(file.below_source); });
  choose_among_lookalikes(files, left_out);
  refuse_large_side_files(files, left_out);
  refuse_decompressed_copies(files);
}

void Recogniser::drop_side_files(std::vector<FoundFile>& files) const {
  std::erase_if(files, [&](const FoundFile& file) {
    if (file.is_named || !is_side_file(file.below_source)) return false;
    return !by_extension(file.below_source) || is_document(file.below_source) ||
           (given_ && given_->records() == nullptr);
  });
}

void Recogniser::drop_unrecognised(std::vector<FoundFile>& files, std::vector<FoundFile>& left_out,
                                   ScopedSession& session, const Poll& poll) const {
  const auto is_in_doubt = [&](const FoundFile& file) {
    return !file.is_named && !by_extension(file.below_source) && !is_broken_link(file.status) &&
           !is_compressed_data(file.below_source);
  };
  std::vector<const FoundFile*> in_doubt;
  for (const FoundFile& file : files) {
    if (is_in_doubt(file)) in_doubt.push_back(&file);
  }
  if (in_doubt.empty()) return;

  std::vector<uint8_t> is_data(in_doubt.size());
  std::vector<uint8_t> is_suspect(in_doubt.size());
  const auto sniff = [&](size_t index) {
    const FileStatus& file = in_doubt[index]->status;
    if (file.size == 0) return;
    const auto is_recognised = [&] {
      const std::shared_ptr<File> bytes = session.open(file);
      const Buffer head = bytes->read({0, std::min(file.size, Format::kMagicBytes)});
      if (by_content(head.bytes()) || by_compressed_content(head.bytes(), *bytes, session.pool())) return true;
      const std::string name = without_copy_number(file.path);
      is_suspect[index] = static_cast<uint8_t>((by_extension(name) && !is_document(name) && !describes_data(name)) ||
                                               looks_like_jsonl(head.bytes(), *bytes, session.pool()));
      return false;
    };
    is_data[index] = static_cast<uint8_t>(at_place(is_recognised, file.path));
  };
  parallel_for(in_doubt.size(), threads_to_open(is_url(in_doubt.front()->status.path)), sniff, poll);

  // An unrecognised file with the extension of a recognised one, or like it with none, is damaged data.
  std::set<std::string> data_extensions;
  for (size_t index = 0; index < in_doubt.size(); ++index) {
    if (is_data[index] != 0) data_extensions.insert(extension_of(in_doubt[index]->below_source));
  }
  for (size_t index = 0; index < in_doubt.size(); ++index) {
    const FoundFile& file = *in_doubt[index];
    if (data_extensions.contains(extension_of(file.below_source))) continue;
    if (is_foreign_data(file.below_source)) left_out.push_back(file);
    if (is_suspect[index] == 0) continue;
    throw Error(ErrorKind::Usage, concat(file.status.path, ": it looks like data, but has no format's extension"),
                "read it with format=, or leave it out with a glob that spells out the data's extension");
  }
  std::erase_if(files, [&](const FoundFile& file) {
    return is_in_doubt(file) && !data_extensions.contains(extension_of(file.below_source));
  });
}

std::shared_ptr<const Format> Recogniser::format_of(const std::filesystem::path& path, Bytes head, ByteSource& file,
                                                    BufferPool& pool) const {
  const auto of_records = record_format_of(path);
  if (head.empty() && !of_records) corrupt("the file is empty");
  refuse_lfs_pointer(head);
  if (given_) return given_;
  if (auto format = by_content(head); format && (format->records() == nullptr || !of_records)) return format;
  if (auto format = by_extension(path)) return format;
  if (auto format = by_compressed_content(head, file, pool)) return format;
  if (is_compressed_data(path)) throw Error(ErrorKind::Unsupported, "it is compressed as a whole", "decompress it");
  throw Error(ErrorKind::Unsupported, "its format is not recognised", describe_formats());
}

std::shared_ptr<const Format> Recogniser::record_format_of(const std::filesystem::path& path) const {
  const auto format = given_ ? given_ : by_extension(path);
  return format && format->records() != nullptr ? format : nullptr;
}

std::vector<const Manifest*> Recogniser::manifests() const {
  std::vector<const Manifest*> manifests;
  for (const auto& format : given_ ? Formats{given_} : formats_) {
    if (const Manifest* manifest = format->manifest()) manifests.push_back(manifest);
  }
  return manifests;
}

std::string Recogniser::describe_formats() const {
  std::string text = "the formats are";
  for (const auto& format : formats_) text += concat(format == formats_.front() ? " " : ", ", format->name());
  return text;
}

std::shared_ptr<const Format> Recogniser::by_content(Bytes head) const {
  const Bytes magic = head.first(std::min(std::ssize(head), Format::kMagicBytes));
  return find_format(formats_, [&](const Format& format) { return format.recognises(magic); });
}

std::shared_ptr<const Format> Recogniser::by_compressed_content(Bytes head, ByteSource& file, BufferPool& pool) const {
  try {
    const Wrapping wrapping = recognise_wrapping(head, /*may_be_text=*/false);
    if (wrapping == Wrapping::None) return nullptr;
    const auto format = by_content(read_decompressed_head(file, wrapping, Format::kMagicBytes, pool).bytes());
    return format && format->records() != nullptr ? format : nullptr;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Io) throw;
    return nullptr;
  }
}

std::shared_ptr<const Format> Recogniser::by_extension(const std::filesystem::path& path) const {
  const std::string extension = data_extension_of(path.native());
  const auto format =
      find_format(formats_, [&](const Format& known) { return std::ranges::count(known.extensions(), extension) > 0; });
  return format && (format->records() != nullptr || !is_named_compressed(path.native())) ? format : nullptr;
}

bool Recogniser::is_compressed_data(const std::filesystem::path& path) const {
  return is_compression_extension(extension_of(path)) && by_extension(path.stem());
}

}  // namespace headrace
