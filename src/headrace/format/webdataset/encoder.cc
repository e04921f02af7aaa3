#include "headrace/format/webdataset/encoder.h"

#include <algorithm>
#include <array>
#include <set>

#include "headrace/base/error.h"
#include "headrace/base/limits.h"
#include "headrace/column/integer_types.h"
#include "headrace/format/jsonl/printer.h"
#include "headrace/format/literal/excerpt.h"
#include "headrace/format/webdataset/member.h"

namespace headrace::webdataset {
namespace {

constexpr int64_t kPieceBytes = 2 * kMiB;
constexpr int64_t kMostSampleBytes = limits::kRecordBytes.most - kMiB;
// It stands in for a row's number until the row has its place. With an extension it fits a header's own field.
constexpr std::string_view kUnnumbered = "000000000000";
constexpr size_t kMostExtensionBytes = 80;

using literal::quoted_excerpt;

bool has_odd_character(std::string_view name) {
  return std::ranges::any_of(name, [](uint8_t byte) { return byte < ' ' || byte == 0x7f || byte == '\\'; });
}

bool holds_bytes(const Field& field) {
  return (field.shape.layout == Layout::Binary && !is_text(field)) || std::ranges::any_of(field.children, holds_bytes);
}

void check_key(std::string_view key) {
  const std::string_view base = key.substr(key.rfind('/') + 1);
  if (base.empty() || base.find('.') != std::string_view::npos || key.starts_with('/') || key.starts_with("../") ||
      key.find("/../") != std::string_view::npos || has_odd_character(key) || is_metadata(key)) {
    throw Error(
        ErrorKind::Usage, concat(quoted_excerpt(key), " cannot be a sample's key"),
        "a key is a relative path without '..', backslashes or control characters, has no dot in its last part, "
        "and is not of the form __name__");
  }
}

void check_apart(std::string_view previous, std::string_view key) {
  if (previous != key) return;
  throw Error(ErrorKind::Usage,
              concat("two neighbouring rows have the key ", quoted_excerpt(key), ", and would read back as one"),
              "give each row a key of its own, or leave out __key__");
}

std::string_view key_after(std::string_view previous, std::optional<Bytes> given) {
  if (!given) fail(ErrorKind::Usage, "a row's __key__ is null");
  check_key(as_text(*given));
  check_apart(previous, as_text(*given));
  return as_text(*given);
}

std::string describe_row(std::string_view key) {
  return key == kUnnumbered ? "a row" : concat("the row with the key ", quoted_excerpt(key));
}

/// A block's `index_entry` is its first and its last key, with a null between them.
class TarWriter final : public ShardWriter {
 public:
  /// `numbered_rows` is null if the rows have keys.
  TarWriter(ByteSink& sink, int64_t* numbered_rows) : sink_(&sink), numbered_rows_(numbered_rows) {}

  int64_t size_with(const EncodedBlock& block) const override { return sink_->size() + block.size() + tar::kEndBytes; }

  void append(const EncodedBlock& block) override {
    if (numbered_rows_ != nullptr) {
      for (const Buffer& piece : block.pieces) number(piece);
    } else if (block.rows > 0) {
      const size_t middle = block.index_entry.find('\0');
      check_apart(last_key_, block.index_entry.substr(0, middle));
      last_key_ = block.index_entry.substr(middle + 1);
    }
    block.write_to(*sink_);
  }

  void finish() override { sink_->write(std::array<uint8_t, tar::kEndBytes>{}); }

  /// Marks the first member of a sample that is yet to be numbered.
  static constexpr char kFirstMember = '1';

 private:
  void number(const Buffer& piece) {
    std::string key;
    for (int64_t at = 0; const std::optional<tar::Entry> entry = tar::read_entry(piece.bytes().subspan(at));) {
      if (entry->name[0] == kFirstMember) {
        key = concat((*numbered_rows_)++);
        key.insert(0, kUnnumbered.substr(key.size()));
      }
      tar::rename(piece.data() + at, key);
      at += entry->stored_bytes;
    }
  }

  ByteSink* sink_;
  int64_t* numbered_rows_;
  std::string last_key_;
};

}  // namespace

/// One member's contents in each row of a block: bytes and strings as they are, and anything else as JSON.
class Encoder::Values {
 public:
  Values(const Member& member, const Batch& block, BufferPool& pool) : text_(pool) {
    levels_.push_back(block.column(member.path[0]));
    for (const size_t child : std::span(member.path).subspan(1)) {
      levels_.push_back(levels_.back().children[child].slice(levels_.back().offset, block.rows));
    }
    if (member.field->shape.layout != Layout::Binary) printer_.emplace(*member.field, levels_.back(), pool);
  }

  /// Valid until the next call.
  std::optional<Bytes> at(int64_t row) {
    const auto is_null = [row](const Array& array) {
      return array.shape.layout == Layout::Null || !array.is_valid(row);
    };
    if (std::ranges::any_of(levels_, is_null)) return std::nullopt;
    if (!printer_) return levels_.back().bytes_at(row);
    text_.truncate(0);
    printer_->append(row, text_);
    return text_.bytes();
  }

 private:
  /// The structs around the values, and then the values.
  std::vector<Array> levels_;
  std::optional<jsonl::Printer> printer_;
  GrowingBuffer text_;
};

Encoder::Encoder(Schema schema) : schema_(std::move(schema)) {
  for (size_t column = 0; column < schema_.fields.size(); ++column) {
    const Field& field = schema_.fields[column];
    if (field.name != kKeyColumn) {
      add_members(field, field.name, {column});
    } else if (field.shape.layout == Layout::Binary || is_integer(field)) {
      key_ = {.field = &field, .path = {column}};
    } else {
      fail(ErrorKind::Usage, "__key__ must hold strings or integers, not ", describe_type(field));
    }
  }
  if (members_.empty()) fail(ErrorKind::Usage, "a WebDataset sample needs a column besides __key__");
  std::set<std::string, std::less<>> columns;
  MemberName name;
  for (const Member& member : members_) {
    const std::string path = concat("key.", member.extension);
    name.read({.kind = tar::Kind::File, .name = path});
    if (columns.emplace(name.column()).second) continue;
    throw Error(ErrorKind::Usage, concat("two columns would both read back as ", quoted_excerpt(name.column())),
                "extensions are read in lower case: rename one");
  }
}

void Encoder::add_members(const Field& field, const std::string& extension, const std::vector<size_t>& path) {
  if (extension.empty() || extension.size() > kMostExtensionBytes || extension.find('/') != std::string::npos ||
      has_odd_character(extension) || extension.ends_with("__")) {
    throw Error(ErrorKind::Usage,
                concat("column ", quoted_excerpt(extension), " cannot be the extension of a file's name"),
                concat("an extension has 1 to ", kMostExtensionBytes,
                       " bytes, no slash, backslash or control character, and does not end in __"));
  }
  if (field.shape.layout == Layout::Struct && holds_bytes(field)) {
    for (size_t child = 0; child < field.children.size(); ++child) {
      std::vector<size_t> longer = path;
      longer.push_back(child);
      add_members(field.children[child], concat(extension, ".", field.children[child].name), longer);
    }
  } else if (literal::can_be_written_out(field)) {
    members_.push_back({extension, &field, path});
  } else {
    throw Error(ErrorKind::Unsupported,
                concat("column '", extension, "': WebDataset cannot store ", describe_type(field)),
                "write the format 'arrow' instead");
  }
}

EncodedBlock Encoder::encode(const Batch& block) {
  std::vector<Values> values;
  values.reserve(members_.size());
  for (const Member& member : members_) values.emplace_back(member, block, pool_);
  std::optional<Values> keys;
  if (key_) keys.emplace(*key_, block, pool_);

  EncodedBlock encoded{.rows = block.rows};
  GrowingBuffer piece(pool_);
  std::string key(keys ? "" : kUnnumbered);
  std::string name;
  for (int64_t row = 0; row < block.rows; ++row) {
    if (keys) key = key_after(key, keys->at(row));
    if (row == 0) encoded.index_entry = key + '\0';
    piece.plan(kPieceBytes + kPieceBytes / 2);
    const int64_t start = piece.size();
    for (size_t member = 0; member < members_.size(); ++member) {
      const std::optional<Bytes> data = values[member].at(row);
      if (!data) continue;
      if (piece.size() - start + std::ssize(*data) > kMostSampleBytes) {
        fail(ErrorKind::Unsupported, describe_row(key), " has about 1 GiB or more, which could not be read back");
      }
      name.assign(key).append(".").append(members_[member].extension);
      if (!keys && piece.size() == start) name[0] = TarWriter::kFirstMember;
      tar::append_file(name, *data, piece);
    }
    if (piece.size() == start) {
      throw Error(ErrorKind::Usage,
                  concat(describe_row(key), " has only nulls, so it would have no member and be lost"),
                  "leave such rows out, or add a column that is never null");
    }
    if (piece.size() >= kPieceBytes) encoded.pieces.push_back(piece.finish());
  }
  if (piece.size() > 0) encoded.pieces.push_back(piece.finish());
  encoded.index_entry += key;
  return encoded;
}

std::unique_ptr<ShardWriter> Encoder::start(ByteSink& sink) {
  return std::make_unique<TarWriter>(sink, key_ ? nullptr : &numbered_rows_);
}

}  // namespace headrace::webdataset
