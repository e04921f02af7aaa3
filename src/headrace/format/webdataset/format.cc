// A record runs from the first header of a sample's first member to the end of its last. Only the next sample, or the
// end of the file, shows that it is whole.
#include "headrace/format/webdataset/format.h"

#include "headrace/format/literal/excerpt.h"
#include "headrace/format/webdataset/columns.h"
#include "headrace/format/webdataset/member.h"

namespace headrace::webdataset {
namespace {

/// What follows the bytes that are framed.
enum class Next : uint8_t { Unknown, Sample, Nothing };

int64_t frame_samples(Bytes bytes, Next next, std::vector<Bytes>& records) {
  MemberName name;
  std::string key;
  Bytes sample;
  bool has_end_mark = false;
  Bytes rest = bytes;
  while (std::ssize(rest) >= tar::kBlockBytes) {
    // Reading goes on past the mark, so that archives joined by `cat` lose nothing.
    if (tar::is_zeros(rest.data())) {
      has_end_mark = true;
      rest = rest.subspan(tar::kBlockBytes);
      continue;
    }
    const std::optional<tar::Entry> entry = tar::read_entry(rest);
    if (!entry) break;
    if (name.read(*entry)) {
      if (sample.empty() || has_end_mark || name.key() != key) {
        if (!sample.empty()) records.push_back(sample);
        key = name.key();
        sample = rest;
      }
      sample = {sample.data(), rest.data() + entry->stored_bytes};
      has_end_mark = false;
    }
    rest = rest.subspan(entry->stored_bytes);
  }
  if (next == Next::Unknown) return (sample.empty() ? rest : sample).data() - bytes.data();

  if (as_text(rest).find_first_not_of('\0') != std::string_view::npos) {
    throw Error(ErrorKind::Corrupt, "the file ends within a member", "its writing or copying may not have finished");
  }
  if (!sample.empty()) {
    if (next == Next::Nothing && !has_end_mark) {
      throw Error(ErrorKind::Corrupt,
                  concat("the file ends after ", literal::quoted_excerpt(key), " without the mark that ends a tar"),
                  "its writing or copying may not have finished; if it is whole, append 1,024 zero bytes");
    }
    records.push_back(sample);
  }
  return std::ssize(bytes);
}

class Samples final : public RecordFormat {
 public:
  bool has_blobs() const override { return true; }

  bool recognises(Bytes head) const override {
    return std::ssize(head) >= tar::kBlockBytes && tar::is_header(head.data());
  }

  FileStart read_start(Bytes head) const override {
    const bool is_empty = as_text(head).substr(0, tar::kBlockBytes).find_first_not_of('\0') == std::string_view::npos;
    if (!is_empty && !recognises(head)) corrupt("it is not a tar file, or its first header is damaged");
    return {};
  }

  int64_t frame(Bytes bytes, bool is_end, std::vector<Bytes>& records) const override {
    return frame_samples(bytes, is_end ? Next::Nothing : Next::Unknown, records);
  }

  void frame_block(Bytes bytes, std::vector<Bytes>& records) const override {
    frame_samples(bytes, Next::Sample, records);
  }

  std::unique_ptr<SchemaLearner> start_learning() const override { return webdataset::start_learning(); }

  std::unique_ptr<RecordDecoder> make_decoder(const Schema& columns, bool is_every_column) const override {
    return webdataset::make_decoder(columns, is_every_column);
  }
};

}  // namespace

std::shared_ptr<const Format> make_format() {
  return std::make_shared<const RecordFileFormat>(
      "webdataset", std::vector<std::string_view>{".tar", ".tgz"},
      [](const FormatOptions&) { return std::make_shared<const Samples>(); });
}

}  // namespace headrace::webdataset
