#include "headrace/format/parquet/schema.h"

#include <bit>

namespace headrace::parquet {
namespace {

using Kind = Annotation::Kind;

int64_t stored_width_of(const SchemaElement& element, Physical physical) {
  switch (physical) {
    case Physical::Int32:
    case Physical::Float: return 4;
    case Physical::Int64:
    case Physical::Double: return 8;
    case Physical::Int96: return 12;
    case Physical::FixedByteArray:
      if (element.type_length <= 0 || element.type_length > INT32_MAX)
        corrupt("column '", element.name, "' has no size");
      return element.type_length;
    default: return 0;
  }
}

std::string unannotated_format(const SchemaElement& element, Physical physical) {
  switch (physical) {
    case Physical::Boolean: return "b";
    case Physical::Int32: return "i";
    case Physical::Int64: return "l";
    case Physical::Int96: return "tsn:";
    case Physical::Float: return "f";
    case Physical::Double: return "g";
    case Physical::ByteArray: return "z";
    default: return concat("w:", element.type_length);
  }
}

// Nothing for the types that are delegated.
std::optional<std::string> format_of(const SchemaElement& element, Physical physical) {
  const Annotation& annotation = element.annotation;
  const auto stored_as = [&](Physical expected, std::string format) {
    return physical == expected ? std::optional(std::move(format)) : std::nullopt;
  };
  const std::string unit(1, annotation.unit);
  const auto bits = static_cast<uint64_t>(annotation.bits);
  switch (annotation.kind) {
    case Kind::None: return unannotated_format(element, physical);
    case Kind::String: return stored_as(Physical::ByteArray, "u");
    case Kind::Date: return stored_as(Physical::Int32, "tdD");
    case Kind::Time: return stored_as(unit == "m" ? Physical::Int32 : Physical::Int64, "tt" + unit);
    case Kind::Timestamp: return stored_as(Physical::Int64, concat("ts", unit, annotation.is_utc ? ":UTC" : ":"));
    case Kind::Float16: return element.type_length == 2 ? stored_as(Physical::FixedByteArray, "e") : std::nullopt;
    case Kind::Integer:
      if (bits < 8 || bits > 64 || !std::has_single_bit(bits)) return std::nullopt;
      return stored_as(bits == 64 ? Physical::Int64 : Physical::Int32,
                       {(annotation.is_signed ? "csil" : "CSIL")[std::countr_zero(bits / 8)]});
    default: return std::nullopt;
  }
}

// Walks the schema's elements, which list the tree depth first.
class Converter {
 public:
  explicit Converter(std::span<const SchemaElement> elements) : elements_(elements) {}

  FileSchema run() {
    for (int64_t left = take().children; left > 0; --left) {
      const size_t first_leaf = result_.leaves.size();
      is_delegated_ = false;
      result_.arrow.fields.push_back(convert(take(), {}));
      const size_t leaves = result_.leaves.size() - first_leaf;
      result_.columns.push_back({first_leaf, leaves, is_delegated_});
    }
    if (!elements_.empty()) corrupt("the schema has columns outside its root");
    return std::move(result_);
  }

 private:
  const SchemaElement& peek() const {
    if (elements_.empty()) corrupt("the schema ends too early");
    return elements_.front();
  }

  const SchemaElement& take() {
    const SchemaElement& element = peek();
    elements_ = elements_.subspan(1);
    return element;
  }

  Field convert(const SchemaElement& element, Levels levels) {
    if (element.repetition == Repetition::Repeated) {
      return required(
          list_of(element.name, levels, [&](Levels inner) { return required(convert_value(element, inner)); }));
    }
    if (element.repetition == Repetition::Required) return required(convert_value(element, levels));
    ++levels.valid;
    return convert_value(element, levels);
  }

  static Field required(Field field) {
    field.nullable = false;
    return field;
  }

  // The element's type, its own repetition aside.
  Field convert_value(const SchemaElement& element, Levels levels) {
    if (std::ssize(ancestors_) >= kMaxNesting) {
      fail(ErrorKind::Unsupported, "a type is nested more than ", kMaxNesting, " deep");
    }
    if (element.children == 0 && element.physical) return convert_leaf(element, *element.physical, levels);
    if (element.annotation.kind == Kind::List && element.children == 1 && peek().repetition == Repetition::Repeated) {
      return list_of(element.name, levels, [&](Levels inner) { return convert_element(element, take(), inner); });
    }
    if (element.annotation.kind != Kind::None || element.children == 0) is_delegated_ = true;
    std::vector<Field> children;
    for (size_t child = 0; std::cmp_less(child, element.children); ++child) {
      ancestors_.push_back({levels, 0, child});
      children.push_back(convert(take(), levels));
      ancestors_.pop_back();
    }
    return {element.name, "+s", std::move(children)};
  }

  // The repeated node in a list wraps the element. In older files it is the element.
  Field convert_element(const SchemaElement& list, const SchemaElement& repeated, Levels levels) {
    const bool is_wrapper = repeated.children == 1 && peek().repetition != Repetition::Repeated &&
                            repeated.name != "array" && repeated.name != list.name + "_tuple";
    return is_wrapper ? convert(take(), levels) : required(convert_value(repeated, levels));
  }

  template <class ConvertElement>
  Field list_of(const std::string& name, Levels levels, const ConvertElement& convert_element) {
    const auto element = static_cast<uint8_t>(levels.valid + 1);
    ancestors_.push_back({levels, element, 0});
    Field list(name, "+l", {convert_element({static_cast<uint8_t>(levels.repetition + 1), element, element})});
    ancestors_.pop_back();
    return list;
  }

  Field convert_leaf(const SchemaElement& element, Physical physical, Levels levels) {
    const int64_t stored_width = stored_width_of(element, physical);
    const std::optional<std::string> format = format_of(element, physical);
    is_delegated_ |= !format;
    Field field(element.name, format.value_or("n"));
    const int64_t width = field.shape.layout == Layout::Fixed ? field.shape.width : stored_width;
    result_.leaves.push_back({physical, stored_width, width, levels, ancestors_});
    return field;
  }

  std::span<const SchemaElement> elements_;
  std::vector<Ancestor> ancestors_;
  bool is_delegated_ = false;
  FileSchema result_;
};

// The stored type wins only where the file's values already have its layout and meaning.
std::string restored_format(const Field& field, const Field& stored) {
  const std::string& from = field.format;
  const std::string& to = stored.format;
  if (from.starts_with("ts") && from.ends_with(":UTC") && to.starts_with("ts") && to.size() > 4) {
    return from.substr(0, 4) + to.substr(4);
  }
  const bool is_restored = (from == "+l" && (to == "+L" || to.starts_with("+w:"))) || (from == "u" && to == "U") ||
                           (from == "z" && to == "Z") || (from == "l" && to.starts_with("tD"));
  return is_restored ? to : from;
}

// Returns whether the types now agree throughout.
bool restore(Field& field, const Field& stored) {
  const Field plain = without_encodings(stored);
  // As in pyarrow, the values of a dictionary keep the type that Parquet gives them.
  const bool keeps_type = stored.shape.layout == Layout::Dictionary || stored.shape.layout == Layout::RunEnd;
  if (!keeps_type) field.set_format(restored_format(field, plain));
  bool agrees = !keeps_type && field.format == plain.format && field.children.size() == stored.children.size();
  if (agrees) {
    for (size_t i = 0; i < field.children.size(); ++i) agrees &= restore(field.children[i], stored.children[i]);
  }
  field.metadata = plain.metadata;
  if (!agrees) drop_extension(field);
  return agrees;
}

}  // namespace

FileSchema convert_schema(std::span<const SchemaElement> elements, const std::optional<Schema>& stored) {
  FileSchema schema = Converter(elements).run();
  if (!stored || stored->fields.size() != schema.columns.size()) return schema;
  schema.arrow.metadata = stored->metadata;
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    if (!schema.columns[i].is_delegated) restore(schema.arrow.fields[i], stored->fields[i]);
  }
  return schema;
}

}  // namespace headrace::parquet
