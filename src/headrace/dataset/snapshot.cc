// What opening a dataset found out, so that a thousand workers need not each list and sample every file.
//
// A snapshot is a list of texts, each after its size as a u64. Numbers are in decimal.
//
//   an index of every file | fingerprint | has records | hides compression | then for each file:
//   time | identity | version | its index's path | needs learning | is uncounted | count of partitions | and for each
//   of those: key | has value | value
//
// It lives only as long as the job that took it. A file that has changed since fails when it is read.
#include <algorithm>
#include <charconv>
#include <map>

#include "headrace/base/byte_cursor.h"
#include "headrace/base/byte_writing.h"
#include "headrace/dataset/catalog.h"
#include "headrace/dataset/index.h"

namespace headrace {
namespace {

class TextWriter {
 public:
  template <class... Values>
  void add(const Values&... values) {
    (add_text(concat(values)), ...);
  }

  std::string finish() && { return std::move(bytes_); }

 private:
  void add_text(const std::string& text) {
    append_raw<uint64_t>(bytes_, text.size());
    bytes_ += text;
  }

  std::string bytes_;
};

class TextReader {
 public:
  explicit TextReader(Bytes bytes) : cursor_(bytes) {}

  std::string text() { return std::string(as_text(cursor_.take(cursor_.read<uint64_t>()))); }
  bool flag() { return number<int>() != 0; }

  template <class Number>
  Number number() {
    const std::string digits = text();
    Number value = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc()) {
      corrupt("the dataset's snapshot is damaged");
    }
    return value;
  }

 private:
  ByteCursor cursor_;
};

CatalogFile read_file(TextReader& reader, IndexEntry& entry) {
  CatalogFile file{.status = {.path = std::move(entry.path),
                              .size = entry.size,
                              .modified_nanoseconds = reader.number<int64_t>(),
                              .identity = reader.text(),
                              .version = reader.text()}};
  if (std::string index = reader.text(); !index.empty()) file.index = std::make_shared<std::string>(std::move(index));
  return file;
}

}  // namespace

std::string Dataset::snapshot() const {
  Index index;
  for (const CatalogFile& file : catalog_->files) {
    // A manifest gives its files formats of their own, and like a repository is listed at little cost.
    if (file.format->manifest() != nullptr || std::ranges::count(catalog_->formats, file.format) == 0) return {};
    if (!file.status.commit.empty()) return {};
    const ShardRecord record{catalog_->column_maps[file.column_map].kind, file.rows, file.fingerprint, file.notes};
    index.entries.push_back({file.status.path, file.status.size, record});
  }
  TextWriter writer;
  writer.add(index.encode(), catalog_->fingerprint, int{catalog_->has_records}, int{catalog_->hides_compression});
  for (const CatalogFile& file : catalog_->files) {
    writer.add(file.status.modified_nanoseconds, file.status.identity, file.status.version,
               file.index ? *file.index : "", int{catalog_->column_maps[file.column_map].kind->needs_learning},
               int{file.rows == kUncounted}, file.partitions.size());
    for (const auto& [key, value] : file.partitions) writer.add(key, int{value.has_value()}, value.value_or(""));
  }
  return std::move(writer).finish();
}

Dataset Dataset::restore(Bytes snapshot, const OpenOptions& options, std::shared_ptr<const Storage> storage,
                         Formats formats) {
  const Recogniser recogniser(std::move(formats), options.format, options.format_options);
  TextReader reader(snapshot);
  Index index = Index::decode(as_bytes(reader.text()), recogniser);
  if (index.entries.empty()) corrupt("the dataset's snapshot has no files");
  Catalog found{.storage = std::move(storage), .options = options, .formats = recogniser.formats()};
  found.fingerprint = reader.number<uint64_t>();
  found.has_records = reader.flag();
  found.hides_compression = reader.flag();

  std::vector<ShardRecord> records;
  std::map<const ShardKind*, std::shared_ptr<ShardKind>> kinds;
  for (IndexEntry& entry : index.entries) {
    CatalogFile& file = found.files.emplace_back(read_file(reader, entry));
    std::shared_ptr<ShardKind>& kind = kinds[entry.record.kind.get()];
    if (!kind) kind = std::make_shared<ShardKind>(*entry.record.kind);
    kind->needs_learning = reader.flag();
    records.push_back({kind, reader.flag() ? kUncounted : entry.record.rows, entry.record.fingerprint,
                       std::move(entry.record.notes)});
    for (auto left = reader.number<size_t>(); left > 0; --left) {
      Partition& partition = file.partitions.emplace_back(Partition{.key = reader.text()});
      const bool has_value = reader.flag();
      if (std::string value = reader.text(); has_value) partition.value = std::move(value);
    }
  }
  return of_catalog(with_records(found, std::move(records)));
}

}  // namespace headrace
