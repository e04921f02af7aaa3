#include "headrace/dataset/recognition.h"

#include <algorithm>
#include <set>

#include "headrace/base/error.h"
#include "headrace/dataset/file_names.h"
#include "headrace/io/url.h"

namespace headrace {
namespace {

constexpr std::string_view kLfsPointerStart = "version https://git-lfs";

template <class Predicate>
std::shared_ptr<const Format> find_format(const Formats& formats, const Predicate& is_wanted) {
  const auto found = std::ranges::find_if(formats, [&](const auto& format) { return is_wanted(*format); });
  return found == formats.end() ? nullptr : *found;
}

}  // namespace

Recogniser::Recogniser(Formats formats, const std::optional<std::string>& given_format) : formats_(std::move(formats)) {
  if (given_format) given_ = format_named(*given_format);
}

std::shared_ptr<const Format> Recogniser::format_named(const std::string& name) const {
  if (auto format = find_format(formats_, [&](const Format& known) { return known.name() == name; })) return format;
  throw Error(ErrorKind::Usage, concat("unknown format '", name, "'"), describe_formats());
}

void Recogniser::keep_data_files(std::vector<FoundFile>& files, ScopedSession& session, const Poll& poll) const {
  const auto is_data_by_name = [&](const FoundFile& file) { return file.is_named || by_extension(file.below_source); };
  std::erase_if(files,
                [&](const FoundFile& file) { return !is_data_by_name(file) && is_side_file(file.below_source); });
  if (given_) return;

  const auto is_in_doubt = [&](const FoundFile& file) {
    return !is_data_by_name(file) && !is_broken_link(file.status) && !is_compressed_data(file.below_source);
  };
  std::vector<const FoundFile*> in_doubt;
  for (const FoundFile& file : files) {
    if (is_in_doubt(file)) in_doubt.push_back(&file);
  }
  if (in_doubt.empty()) return;

  std::vector<uint8_t> is_data(in_doubt.size());
  const auto sniff = [&](size_t index) {
    const FileStatus& file = in_doubt[index]->status;
    if (file.size == 0) return;
    const Buffer head =
        at_place([&] { return session.open(file)->read({0, std::min(file.size, Format::kMagicBytes)}); }, file.path);
    is_data[index] = static_cast<uint8_t>(by_content(head.bytes()) != nullptr);
  };
  parallel_for(in_doubt.size(), is_url(in_doubt.front()->status.path) ? kRemoteThreads : available_cores(), sniff,
               poll);

  // An unrecognised file with the extension of a recognised one, or like it with none, is damaged data.
  std::set<std::string> data_extensions;
  for (size_t index = 0; index < in_doubt.size(); ++index) {
    if (is_data[index] != 0) data_extensions.insert(extension_of(in_doubt[index]->below_source));
  }
  std::erase_if(files, [&](const FoundFile& file) {
    return is_in_doubt(file) && !data_extensions.contains(extension_of(file.below_source));
  });
}

std::shared_ptr<const Format> Recogniser::format_of(const std::filesystem::path& path, Bytes head) const {
  if (head.empty()) corrupt("the file is empty");
  if (as_text(head).starts_with(kLfsPointerStart)) {
    throw Error(ErrorKind::Corrupt, "it is a Git LFS pointer, not the data", "run `git lfs pull` in its repository");
  }
  if (given_) return given_;
  if (auto format = by_content(head)) return format;
  if (auto format = by_extension(path)) return format;
  if (is_compressed_data(path)) throw Error(ErrorKind::Unsupported, "it is compressed as a whole", "decompress it");
  throw Error(ErrorKind::Unsupported, "its format is not recognised", describe_formats());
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

std::shared_ptr<const Format> Recogniser::by_extension(const std::filesystem::path& path) const {
  const std::string extension = extension_of(path);
  return find_format(formats_,
                     [&](const Format& format) { return std::ranges::count(format.extensions(), extension) > 0; });
}

bool Recogniser::is_compressed_data(const std::filesystem::path& path) const {
  return is_compression_extension(extension_of(path)) && by_extension(path.stem());
}

}  // namespace headrace
