// A column chunk whose values lie as in memory is placed so that they start at a multiple of 64 bytes:
//
//   padding | dictionary page, if any | page header | levels | values
//
// The footer says where each chunk starts, so no reader sees the padding. The header lies just before the values, and
// the footer has no statistics, so a reader touches little else.
//
// The numbers in this file are field ids from parquet.thrift.
#include "headrace/format/parquet/encoder.h"

#include <algorithm>
#include <span>

#include "headrace/base/error.h"
#include "headrace/format/parquet/thrift_writer.h"

namespace headrace::parquet {
namespace {

constexpr int64_t kValueAlignment = 64;

bool has_other_unit(const Field& field) {
  return field.format.starts_with("tss") || field.format == "tts" || field.format == "tdm";
}

bool can_align_column(const Field& field) {
  switch (field.shape.layout) {
    case Layout::Bool: return true;
    case Layout::FixedList: return field.shape.width > 0 && can_align_column(field.children[0]);
    case Layout::Fixed:
      // Parquet stores these in another byte order or unit, or not at all.
      return field.shape.width > 0 && !field.format.starts_with("d:") && !field.format.starts_with("ti") &&
             !has_other_unit(field);
    default: return false;
  }
}

/// Adds a path for each leaf at or below `field`, to which `path` leads.
void find_leaves(const Field& field, LeafPath path, std::vector<LeafPath>& leaves) {
  const Layout layout = field.shape.layout;
  path.steps.push_back({.nullable = field.nullable, .is_list = layout == Layout::List || layout == Layout::FixedList});
  for (size_t child = 0; child < field.children.size(); ++child) {
    path.steps.back().child = child;
    find_leaves(field.children[child], path, leaves);
  }
  if (!field.children.empty()) return;
  path.leaf = field;
  leaves.push_back(std::move(path));
}

/// Gives the leaves what the footer's schema says of them. It lists a tree from the top down.
void describe_leaves(std::span<const SchemaElement> elements, std::span<LeafPath> leaves) {
  if (std::ranges::count_if(elements, [](const SchemaElement& each) { return each.physical.has_value(); }) !=
      std::ssize(leaves)) {
    fail(ErrorKind::Internal, "the footer has other columns than the schema");
  }
  std::vector<std::string> names;
  std::vector<int64_t> children_left{INT64_MAX};
  auto leaf = leaves.begin();
  for (const SchemaElement& element : elements.subspan(1)) {
    --children_left.back();
    names.push_back(element.name);
    children_left.push_back(element.children);
    if (!element.physical) continue;
    leaf->physical = *element.physical;
    leaf->type_length = element.type_length;
    (leaf++)->names = names;
    for (; children_left.back() == 0; children_left.pop_back()) names.pop_back();
  }
}

int codec_id(Codec codec) {
  switch (codec) {
    case Codec::None: return 0;
    case Codec::Snappy: return 1;
    case Codec::Gzip: return 2;
    case Codec::Zstd: return 6;
    case Codec::Lz4Block: return 7;
    default: fail(ErrorKind::Internal, "a page cannot be compressed with ", codec_name(codec));
  }
}

// The footer's ColumnMetaData, with only the fields that are required.
void describe_chunk(const LeafPath& leaf, const EncodedChunk& chunk, int64_t offset, Codec codec, ThriftWriter& entry) {
  const bool has_dictionary = chunk.first_data_page > 0;
  entry.i32(1, leaf.physical);
  entry.field(2, ThriftType::List).list(ThriftType::I32, has_dictionary ? 3 : 2);
  entry.integer(static_cast<int64_t>(Encoding::Plain));
  entry.integer(static_cast<int64_t>(Encoding::Rle));
  if (has_dictionary) entry.integer(static_cast<int64_t>(Encoding::RleDictionary));
  entry.field(3, ThriftType::List).list(ThriftType::Binary, std::ssize(leaf.names));
  for (const std::string& name : leaf.names) entry.text(name);
  entry.i32(4, codec_id(codec));
  entry.i64(5, chunk.level_count);
  entry.i64(6, chunk.uncompressed_size);
  entry.i64(7, chunk.size);
  entry.i64(9, offset + chunk.first_data_page);
  if (has_dictionary) entry.i64(11, offset);
}

}  // namespace

bool can_align(const Schema& schema) { return std::ranges::all_of(schema.fields, can_align_column); }

Encoder::Encoder(const Schema& schema, const FooterFrame& frame, const ChunkSettings& settings) : settings_(settings) {
  for (size_t column = 0; column < schema.fields.size(); ++column) {
    find_leaves(schema.fields[column], {.column = column}, leaves_);
  }
  describe_leaves(frame.schema, leaves_);
  for (const LeafPath& path : leaves_) {
    if (!has_other_unit(path.leaf)) continue;
    throw Error(ErrorKind::Unsupported,
                concat("column '", path.names[0], "': Parquet cannot store ", describe_type(path.leaf)),
                "write the format 'arrow' instead");
  }
}

EncodedBlock Encoder::encode(const Batch& batch) {
  EncodedBlock block{.rows = batch.rows, .alignment = kValueAlignment, .assumed_offset = kValueAlignment};
  const Buffer zeros = pool_.allocate(kValueAlignment);
  std::fill_n(zeros.data(), zeros.size(), 0);
  ThriftWriter entry;
  int64_t end = block.assumed_offset;
  int64_t uncompressed_bytes = 0;
  const auto add_chunk = [&](const LeafPath& leaf) {
    const EncodedChunk chunk = encode_chunk(leaf, batch.column(leaf.column), settings_, pool_);
    const int64_t padding = chunk.first_value ? -(end + *chunk.first_value) & (kValueAlignment - 1) : 0;
    block.pieces.push_back(zeros.slice(0, padding));
    block.pieces.insert(block.pieces.end(), chunk.pieces.begin(), chunk.pieces.end());
    entry.i64(2, 0);  // An offset that the specification has retired.
    entry.field(3, ThriftType::Struct).structure([&] {
      describe_chunk(leaf, chunk, end + padding, settings_.codec, entry);
    });
    end += padding + chunk.size;
    uncompressed_bytes += chunk.uncompressed_size;
  };
  entry.structure([&] {
    entry.field(1, ThriftType::List).list(ThriftType::Struct, std::ssize(leaves_));
    for (const LeafPath& leaf : leaves_) {
      entry.structure([&] { at_place([&] { add_chunk(leaf); }, "column '", leaf.names[0], "'"); });
    }
    entry.i64(2, uncompressed_bytes);
    entry.i64(3, batch.rows);
  });
  block.index_entry = entry.take();
  return block;
}

}  // namespace headrace::parquet
