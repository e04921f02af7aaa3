#include "headrace/format/webdataset/columns.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <map>
#include <optional>

#include "headrace/base/limits.h"
#include "headrace/base/utf8.h"
#include "headrace/column/integer_types.h"
#include "headrace/format/webdataset/member.h"

namespace headrace::webdataset {
namespace {

// Files that are not named as samples are, such as "cat.0001.jpg", would each make a column.
constexpr Limit kExtensions{
    limits::kLearnedColumns.most, "different extensions", "a tar file's members",
    "all that follows the first dot of a name is its extension: name the files KEY.jpg, KEY.cls"};
// Smaller members are not worth a view, nor the scattered read that follows it.
constexpr size_t kLeastViewedBytes = 256;
constexpr auto kTextExtensions = std::to_array<std::string_view>({"txt", "text", "transcript", "json", "jsn"});
constexpr auto kIntegerExtensions =
    std::to_array<std::string_view>({"cls", "cls2", "class", "count", "index", "inx", "id"});

std::string_view trimmed(Bytes bytes) {
  constexpr std::string_view kSpaces = " \t\r\n";
  std::string_view text = as_text(bytes);
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

template <class Number>
bool parse(Bytes bytes, uint8_t* out) {
  const std::string_view text = trimmed(bytes);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  store(out, value);
  return error == std::errc{} && end == text.data() + text.size();
}

using Parser = bool (*)(Bytes, uint8_t*);
using Number = std::array<uint8_t, 8>;

Parser parser_of(const Field& field) {
  if (is_integer(field)) return with_integer_type(field, []<class T>(T) -> Parser { return parse<T>; });
  if (field.format == "f") return parse<float>;
  return field.format == "g" ? parse<double> : nullptr;
}

class Learner final : public SchemaLearner {
 public:
  void learn(std::span<const Bytes> records) override {
    MemberName name;
    for (const Bytes record : records) {
      for_each_member(record, name, [&](const MemberName& member, const tar::Entry& entry) {
        has_text_keys_ = has_text_keys_ && is_utf8(as_bytes(member.key()));
        if (member.column() == kKeyColumn || !is_utf8(as_bytes(member.column()))) return;
        Type& type = type_of(member.column());
        if (entry.kind != tar::Kind::File) return;
        Number number;
        if (type == Type::Integer && !parse<int64_t>(entry.data, number.data())) type = Type::Text;
        if (type == Type::Text && !is_utf8(entry.data)) type = Type::Binary;
      });
    }
  }

  void merge(const SchemaLearner& later) override {
    const auto& other = dynamic_cast<const Learner&>(later);
    has_text_keys_ = has_text_keys_ && other.has_text_keys_;
    for (const auto& [column, type] : other.types_) type_of(column) = std::max(type_of(column), type);
  }

  Schema schema() const override {
    Schema schema{.fields = {Field(std::string(kKeyColumn), has_text_keys_ ? "u" : "z")}};
    for (const auto& [column, type] : types_) {
      schema.fields.emplace_back(column, std::array{"l", "u", "z"}[static_cast<size_t>(type)]);
    }
    return schema;
  }

 private:
  /// Each holds the values of those before it.
  enum class Type : uint8_t { Integer, Text, Binary };

  Type& type_of(std::string_view column) {
    if (const auto found = types_.find(column); found != types_.end()) return found->second;
    kExtensions.check_so_far(std::ssize(types_) + 1);
    const std::string_view extension = column.substr(column.rfind('.') + 1);
    Type type = Type::Binary;
    if (std::ranges::count(kTextExtensions, extension) > 0) type = Type::Text;
    if (std::ranges::count(kIntegerExtensions, extension) > 0) type = Type::Integer;
    return types_.emplace(column, type).first->second;
  }

  std::map<std::string, Type, std::less<>> types_;
  bool has_text_keys_ = true;
};

class Decoder final : public RecordDecoder {
 public:
  Decoder(Schema columns, bool is_every_column) : columns_(std::move(columns)), is_every_column_(is_every_column) {
    for (const Field& field : columns_.fields) {
      const Parser parser = parser_of(field);
      if (parser == nullptr && field.shape.layout != Layout::Binary) {
        throw Error(ErrorKind::Usage, concat("column '", field.name, "' cannot be ", describe_type(field)),
                    "a member of a tar file gives bytes, a string, an integer, float32 or float64");
      }
      (field.name == kKeyColumn ? key_place_ : places_[field.name]) = parsers_.size();
      if (!field.nullable) required_.push_back(parsers_.size());
      parsers_.push_back(parser);
    }
  }

  std::vector<Array> decode(std::span<const Bytes> records, BufferPool& pool,
                            std::vector<BadRecord>& bad) const override {
    return decode_in_place(records, {}, pool, bad);
  }

  std::vector<Array> decode_in_place(std::span<const Bytes> records, const Buffer& stored, BufferPool& pool,
                                     std::vector<BadRecord>& bad) const override {
    const size_t width = parsers_.size();
    limits::kPortionBytes.check(static_cast<int64_t>(records.size() * width * sizeof(Value)));
    // Row by row. A key may lie in two fields of a header, so it is copied.
    std::vector<Value> values;
    values.reserve(records.size() * width);
    std::vector<std::string> keys(records.size());
    MemberName name;
    for (size_t index = 0; index < records.size(); ++index) {
      values.resize(values.size() + width);
      try {
        read_sample(records[index], name, keys[index], std::span(values).last(width));
      } catch (const Error& error) {
        values.resize(values.size() - width);
        bad.push_back({index, error});
      }
    }
    std::vector<Array> arrays;
    arrays.reserve(width);
    for (size_t column = 0; column < width; ++column) {
      const bool is_viewed = !stored.empty() && holds_blobs(column, values);
      arrays.push_back(is_viewed ? view(column, values, stored, pool) : build(column, values, pool));
    }
    return arrays;
  }

 private:
  struct Value {
    bool is_valid = false;
    Bytes bytes;
    Number number{};
  };

  void read_sample(Bytes record, MemberName& name, std::string& key, std::span<Value> row) const {
    for_each_member(record, name, [&](const MemberName& member, const tar::Entry& entry) {
      if (key.empty()) key = member.key();
      const auto found = places_.find(member.column());
      if (found == places_.end()) {
        if (!is_every_column_) return;
        throw Error(ErrorKind::Corrupt, concat("the schema has no column for the member ", member.quoted()),
                    "add it with schema=, or choose columns with columns=");
      }
      if (entry.kind != tar::Kind::File) {
        const bool is_link = entry.kind == tar::Kind::Link;
        throw Error(ErrorKind::Corrupt, concat(member.quoted(), is_link ? " is a link" : " is a sparse file"),
                    is_link ? "make the archive with tar --dereference --hard-dereference"
                            : "make the archive without --sparse");
      }
      if (row[found->second].is_valid) corrupt("it has the member ", member.quoted(), " twice");
      if (!take(found->second, entry.data, row)) refuse(found->second, member.quoted());
    });
    if (key_place_ < row.size() && !take(key_place_, as_bytes(key), row)) refuse(key_place_, "its key");
    for (const size_t column : required_) {
      if (!row[column].is_valid)
        corrupt("column '", columns_.fields[column].name, "' is missing, which the schema forbids");
    }
  }

  bool take(size_t column, Bytes bytes, std::span<Value> row) const {
    row[column] = {.is_valid = true, .bytes = bytes};
    if (parsers_[column] != nullptr) return parsers_[column](bytes, row[column].number.data());
    return !is_text(columns_.fields[column]) || is_utf8(bytes);
  }

  [[noreturn]] void refuse(size_t column, const std::string& what) const {
    const Field& field = columns_.fields[column];
    throw Error(ErrorKind::Corrupt,
                concat(what, " is not a valid ", is_text(field) ? "UTF-8 " : "", describe_type(field)),
                "read the column as binary with schema=");
  }

  bool holds_blobs(size_t column, std::span<const Value> values) const {
    if (column == key_place_ || parsers_[column] != nullptr || is_text(columns_.fields[column])) return false;
    size_t bytes = 0;
    for (size_t at = column; at < values.size(); at += parsers_.size()) bytes += values[at].bytes.size();
    return bytes > kLeastViewedBytes * (values.size() / parsers_.size());
  }

  Array view(size_t column, std::span<const Value> values, const Buffer& stored, BufferPool& pool) const {
    const auto rows = static_cast<int64_t>(values.size() / parsers_.size());
    Array array{.shape = {Layout::BinaryView, sizeof(BinaryView)},
                .length = rows,
                .validity = pool.allocate(ceil_div(rows, 8)),
                .values = pool.allocate(rows * int64_t{sizeof(BinaryView)}),
                .view_data = {stored}};
    std::fill_n(array.validity.data(), array.validity.size(), 0);
    for (int64_t row = 0; row < rows; ++row) {
      const Value& cell = values[row * parsers_.size() + column];
      array.validity.data()[row / 8] |= static_cast<uint8_t>(static_cast<int>(cell.is_valid) << (row % 8));
      BinaryView view{.size = static_cast<int32_t>(cell.bytes.size())};
      const bool is_inline = view.size <= BinaryView::kMaxInline;
      if (!is_inline) view.offset = static_cast<int32_t>(cell.bytes.data() - stored.data());
      uint8_t* out = array.values.data() + row * sizeof view;
      store(out, view);
      if (is_inline) copy_bytes(out + offsetof(BinaryView, prefix), cell.bytes.data(), view.size);
    }
    return array;
  }

  Array build(size_t column, std::span<const Value> values, BufferPool& pool) const {
    const size_t width = parsers_.size();
    std::vector<uint32_t> sizes(values.size() / width);
    std::vector<uint8_t> is_valid(sizes.size());
    for (size_t row = 0; row < sizes.size(); ++row) {
      sizes[row] = static_cast<uint32_t>(values[row * width + column].bytes.size());
      is_valid[row] = static_cast<uint8_t>(values[row * width + column].is_valid);
    }
    const Field& field = columns_.fields[column];
    ArrayBuilder builder(field, pool);
    if (parsers_[column] != nullptr) {
      for (size_t at = column; at < values.size(); at += width)
        copy_bytes(builder.extend_fixed(1), values[at].number.data(), field.shape.width);
    } else {
      uint8_t* out = builder.extend_binary(sizes);
      for (size_t at = column; at < values.size(); at += width) out = std::ranges::copy(values[at].bytes, out).out;
    }
    builder.mark_last(is_valid);
    return builder.finish();
  }

  Schema columns_;
  bool is_every_column_;
  std::map<std::string, size_t, std::less<>> places_;
  size_t key_place_ = SIZE_MAX;
  /// For each column. Null for strings and bytes.
  std::vector<Parser> parsers_;
  /// The columns that are not nullable.
  std::vector<size_t> required_;
};

}  // namespace

std::unique_ptr<SchemaLearner> start_learning() { return std::make_unique<Learner>(); }

std::unique_ptr<RecordDecoder> make_decoder(const Schema& columns, bool is_every_column) {
  return std::make_unique<Decoder>(columns, is_every_column);
}

}  // namespace headrace::webdataset
