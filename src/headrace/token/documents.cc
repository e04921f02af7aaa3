#include "headrace/token/documents.h"

#include <algorithm>
#include <limits>

#include "headrace/column/inner_range.h"
#include "headrace/column/integer_types.h"
#include "headrace/token/examples.h"

namespace headrace {
namespace {

bool holds_ids(const Field& field) {
  const bool is_list = field.shape.layout == Layout::List || field.shape.layout == Layout::FixedList;
  return is_list && is_integer(field.children[0]);
}

template <class Stored>
void convert_ids(const Array& elements, ByteRange range, int64_t limit, TokenId* out) {
  const std::span<const Stored> ids(elements.values.as<Stored>() + elements.offset + range.offset, range.size);
  Stored least = 0;
  Stored most = 0;
  for (const Stored id : ids) {
    least = std::min(least, id);
    most = std::max(most, id);
    *out++ = static_cast<TokenId>(id);  // NOLINT(bugprone-signed-char-misuse): a negative one is refused below.
  }
  if (std::cmp_less(least, 0) || std::cmp_greater_equal(most, limit)) {
    corrupt("the token id ", std::cmp_less(least, 0) ? least : most, " is not from 0 to ", limit - 1);
  }
}

bool is_null(DocumentRef document) {
  return document.column->shape.layout == Layout::Null || !document.column->is_valid(document.row);
}

void encode_each(std::span<const DocumentRef> documents, const DocumentEncoder::OnBad& on_bad, TokenRows& output,
                 const std::function<void(DocumentRef)>& encode) {
  for (size_t i = 0; i < documents.size(); ++i) {
    try {
      if (!is_null(documents[i])) encode(documents[i]);
    } catch (const Error& error) {
      output.truncate(output.rows());
      on_bad(i, error);
    }
    output.end_row();
  }
}

std::span<const TokenId> ids_of(const TokenRows& rows, int64_t row) {
  return rows.ids().subspan(rows.offsets()[row], rows.offsets()[row + 1] - rows.offsets()[row]);
}

// A copy, or else a group of rows would hold all that was cut off from its documents.
TokenRows truncated(const TokenRows& rows, const PackSettings& settings, BufferPool& pool) {
  const auto kept_of = [&](int64_t row) {
    return std::min<int64_t>(std::ssize(ids_of(rows, row)), settings.row_length);
  };
  int64_t total = 0;
  for (int64_t row = 0; row < rows.rows(); ++row) total += kept_of(row);
  TokenRows cut(pool);
  cut.plan(total);
  for (int64_t row = 0; row < rows.rows(); ++row) {
    const std::span<const TokenId> ids = ids_of(rows, row);
    TokenId* end = std::copy_n(ids.data(), kept_of(row), cut.extend(kept_of(row)));
    // An answer that was cut off must not teach the model to stop there.
    if (kept_of(row) < std::ssize(ids) && !settings.has_examples) end[-1] = settings.framing.eos.value_or(end[-1]);
    cut.end_row();
  }
  return cut;
}

}  // namespace

int64_t DocumentRef::weight() const {
  if (is_null(*this)) return 1;
  if (column->shape.layout == Layout::Binary) return 1 + std::ssize(column->bytes_at(row));
  const Array& elements = column->children[0];
  const ByteRange range = inner_range(*column, row, 1);
  return 1 + (elements.shape.layout == Layout::Binary ? elements.byte_size(range.offset, range.size)
                                                      : range.size * int64_t{sizeof(TokenId)});
}

size_t DocumentEncoder::find_column(const PackSettings& settings, const Schema& schema) {
  const auto found = std::ranges::find(schema.fields, settings.column, &Field::name);
  if (found == schema.fields.end()) {
    throw Error(ErrorKind::Usage, concat("there is no column '", settings.column, "' to pack"), "name it with column=");
  }
  if (std::ranges::count(found->metadata, Metadata::value_type("ARROW:extension:name", "arrow.json")) > 0) {
    throw Error(ErrorKind::Usage, concat("column '", settings.column, "' holds values of several types, as JSON text"),
                "give it one type with schema=, and pass over the other rows with skip_bad");
  }
  const bool is_text = found->shape.layout == Layout::Binary;
  const bool holds_examples = settings.has_examples && settings.tokenizer && found->shape.layout == Layout::List &&
                              found->children[0].shape.layout == Layout::Binary;
  if (settings.has_examples ? !holds_examples : !(is_text ? settings.tokenizer != nullptr : holds_ids(*found))) {
    throw Error(ErrorKind::Usage,
                concat("column '", settings.column, "' is ", describe_type(*found),
                       is_text ? ", and there is no tokenizer" : ", and neither text nor lists of integers"),
                is_text ? "name a tokenizer" : "name another with column=");
  }
  return found - schema.fields.begin();
}

std::shared_ptr<Documents> DocumentEncoder::encode(const Field& field, std::span<const DocumentRef> documents,
                                                   const OnBad& on_bad, BufferPool& pool) {
  auto encoded = std::make_shared<Documents>(pool);
  TokenRows& output = encoded->storage;
  int64_t weight = 0;
  for (const DocumentRef document : documents) weight += document.weight() + 8;
  output.plan(weight / 3);
  if (field.shape.layout == Layout::Binary) {
    encode_texts(documents, on_bad, *encoders_.borrow(), output);
  } else if (settings_.has_examples) {
    const EncoderPool::Loan encoder = encoders_.borrow();
    encode_each(documents, on_bad, output,
                [&](DocumentRef one) { encode_example(settings_, *one.column, one.row, *encoder, pool, output); });
  } else {
    encode_each(documents, on_bad, output, [&](DocumentRef one) { copy_ids(field.children[0], one, output); });
  }

  if (settings_.truncates) output = truncated(output, settings_, pool);
  encoded->ids.reserve(documents.size());
  for (int64_t row = 0; row < output.rows(); ++row) encoded->ids.push_back(ids_of(output, row));
  return encoded;
}

void DocumentEncoder::encode_texts(std::span<const DocumentRef> documents, const OnBad& on_bad, TextEncoder& encoder,
                                   TokenRows& output) const {
  std::vector<std::string_view> texts;
  texts.reserve(documents.size());
  for (const DocumentRef document : documents) {
    texts.push_back(is_null(document) ? std::string_view() : as_text(document.column->bytes_at(document.row)));
  }
  for (size_t end = 0; output.rows() < std::ssize(documents);) {
    const size_t first = output.rows();
    for (end = std::max(end, first); end < documents.size() && !is_null(documents[end]);) ++end;
    try {
      encoder.encode(std::span(texts).subspan(first, end - first), settings_.framing, output);
    } catch (const Error& error) {
      on_bad(output.rows(), error);
    }
    if (output.rows() < std::ssize(documents)) output.end_row();
  }
}

// Ids that were framed when they were stored are not framed again.
void DocumentEncoder::copy_ids(const Field& element, DocumentRef document, TokenRows& output) const {
  const Array& elements = document.column->children[0];
  const ByteRange range = inner_range(*document.column, document.row, 1);
  if (elements.count_nulls(range.offset, range.size) > 0) corrupt("a token id is null");
  const int64_t limit = settings_.tokenizer ? settings_.tokenizer->description().vocabulary_size
                                            : int64_t{std::numeric_limits<TokenId>::max()} + 1;
  const auto convert = with_integer_type(element, []<class Stored>(Stored) { return &convert_ids<Stored>; });
  const auto& [bos, eos] = settings_.framing;
  TokenId first = -1;
  if (range.size > 0) convert(elements, {range.offset, 1}, limit, &first);
  if (first != bos) output.append(bos);
  TokenId* ids = output.extend(range.size);
  convert(elements, range, limit, ids);
  if (range.size == 0 || ids[range.size - 1] != eos) output.append(eos);
}

}  // namespace headrace
