// An index file is the magic, the version, the body, and the XXH3 of all that as a u64.
// Integers are LEB128. A string is its size and its bytes, and a list is its length and its items.
//
//   body      pattern, list of kinds, list of entries
//   kind      format's name, metadata, list of fields, list of delegated columns
//   field     name, Arrow format string, list of fields, nullable + 2 × keys sorted, metadata
//   metadata  list of key and value
//   entry     path, size, which kind, rows, fingerprint, notes
//
// Notes belong to the file's format. One that has no index of its own can keep its restart points there.
#include "headrace/dataset/index.h"

#include <algorithm>
#include <map>

#include "headrace/base/byte_cursor.h"
#include "headrace/base/byte_writing.h"
#include "headrace/base/hash.h"

namespace headrace {
namespace {

constexpr std::string_view kMagic = "headrace index\n";
constexpr uint64_t kVersion = 1;

class IndexWriter {
 public:
  void add(uint64_t number) { append_varint(bytes_, number); }

  void add(std::string_view text) {
    add(text.size());
    bytes_ += text;
  }

  void add(const Metadata::value_type& item) { add_all(item.first, item.second); }

  void add(const Field& field) {
    const unsigned flags = (field.nullable ? 1U : 0U) | (field.keys_sorted ? 2U : 0U);
    add_all(field.name, field.format, field.children, flags, field.metadata);
  }

  void add(const ShardKind* kind) {
    add_all(kind->format->name(), kind->schema.metadata, kind->schema.fields, kind->delegated);
  }

  template <class Item>
  void add(const std::vector<Item>& items) {
    add(items.size());
    for (const Item& item : items) add(item);
  }

  template <class... Values>
  void add_all(const Values&... values) {
    (add(values), ...);
  }

  std::string finish() && {
    append_raw(bytes_, hash_bytes(as_bytes(bytes_)));
    return std::move(bytes_);
  }

 private:
  std::string bytes_{kMagic};
};

class IndexReader {
 public:
  IndexReader(ByteCursor body, const Recogniser& recogniser) : cursor_(body), recogniser_(recogniser) {}

  Index read() {
    Index index{.pattern = text()};
    const auto kinds = list([this] { return std::make_shared<const ShardKind>(kind()); });
    index.entries = list([&] {
      IndexEntry entry{.path = text(), .size = count()};
      const uint64_t kind = cursor_.varint();
      if (kind >= kinds.size()) corrupt("a file's columns are not in it");
      entry.record = {.kind = kinds[kind], .rows = count(), .fingerprint = cursor_.varint(), .notes = text()};
      return entry;
    });
    return index;
  }

 private:
  std::string text() { return std::string(as_text(cursor_.take(cursor_.varint()))); }
  int64_t count() { return static_cast<int64_t>(std::min<uint64_t>(cursor_.varint(), INT64_MAX)); }

  template <class ReadItem>
  std::vector<std::invoke_result_t<ReadItem>> list(const ReadItem& read_item) {
    std::vector<std::invoke_result_t<ReadItem>> items;
    for (int64_t left = count(); left > 0; --left) items.push_back(read_item());
    return items;
  }

  Metadata metadata() {
    return list([this] { return Metadata::value_type{text(), text()}; });
  }

  std::vector<Field> fields(int depth) {
    if (depth > kMaxNesting + 1) corrupt("a type is nested too deeply");
    return list([&] {
      Field field{text(), text(), fields(depth + 1)};
      if (field.shape.is_encoding()) corrupt("column '", field.name, "' has an encoded type");
      const uint64_t flags = cursor_.varint();
      field.nullable = (flags & 1) != 0;
      field.keys_sorted = (flags & 2) != 0;
      field.metadata = metadata();
      return field;
    });
  }

  ShardKind kind() {
    ShardKind kind{.format = recogniser_.format_named(text())};
    kind.schema.metadata = metadata();
    kind.schema.fields = fields(0);
    kind.delegated = list([this] { return static_cast<size_t>(count()); });
    return kind;
  }

  ByteCursor cursor_;
  const Recogniser& recogniser_;
};

}  // namespace

std::string Index::encode() const {
  std::vector<const ShardKind*> kinds;
  std::map<const ShardKind*, size_t> places;
  for (const IndexEntry& entry : entries) {
    if (places.try_emplace(entry.record.kind.get(), kinds.size()).second) kinds.push_back(entry.record.kind.get());
  }
  IndexWriter writer;
  writer.add_all(kVersion, pattern, kinds, entries.size());
  for (const auto& [path, size, record] : entries) {
    writer.add_all(path, size, places[record.kind.get()], record.rows, record.fingerprint, record.notes);
  }
  return std::move(writer).finish();
}

Index Index::decode(Bytes bytes, const Recogniser& recogniser) {
  const std::string hint = "run `headrace index` again";
  if (!as_text(bytes).starts_with(kMagic)) throw Error(ErrorKind::Corrupt, "it is not an index of Headrace's", hint);
  const Bytes hashed = bytes.first(std::max(bytes.size() - sizeof(uint64_t), kMagic.size()));
  ByteCursor cursor(bytes.subspan(kMagic.size()));
  if (const uint64_t version = cursor.varint(); version != kVersion) {
    throw Error(ErrorKind::Unsupported, concat("the index has version ", version, ", not ", kVersion),
                "upgrade Headrace, or " + hint);
  }
  if (load<uint64_t>(bytes.last(sizeof(uint64_t)).data()) != hash_bytes(hashed)) {
    throw Error(ErrorKind::Corrupt, "the index is damaged", hint);
  }
  return IndexReader(cursor, recogniser).read();
}

}  // namespace headrace
