#include "tokenizer.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "capsules.h"
#include "headrace/base/error.h"
#include "headrace/base/hash.h"
#include "headrace/token/recipe.h"

namespace headrace::bindings {
namespace {

using OptionalId = std::optional<TokenId>;

/// Any thread may read them while the `str` is held. Python would make their UTF-8 form under the GIL, and keep it.
CodePoints code_points_of(nb::handle text) {
  return {.data = PyUnicode_DATA(text.ptr()),
          .length = static_cast<size_t>(PyUnicode_GET_LENGTH(text.ptr())),
          .width = PyUnicode_IS_ASCII(text.ptr()) ? 0 : static_cast<int>(PyUnicode_KIND(text.ptr()))};
}

template <class Text>
nb::list encode_all(PythonTokenizer& tokenizer, const std::vector<Text>& texts, Framing framing,
                    std::optional<int> threads) {
  const BatchEncoder::Options options{
      .framing = framing, .threads = threads ? *threads : available_cores(), .poll = check_signals};
  const std::shared_ptr<BatchEncoder> encoder = tokenizer.encoder();
  const Field field = BatchEncoder::field();
  nb::list arrays;
  for (const Array& chunk : without_gil([&] { return encoder->encode(texts, options); })) {
    arrays.append(to_pyarrow(field, chunk));
  }
  return arrays;
}

nb::list encode_tuple(PythonTokenizer& self, const nb::tuple& texts, OptionalId bos, OptionalId eos,
                      std::optional<int> threads) {
  std::vector<CodePoints> strings;
  strings.reserve(texts.size());
  for (const nb::handle text : texts) {
    if (!nb::isinstance<nb::str>(text))
      fail(ErrorKind::Usage, "text ", strings.size(), " must be a string, not ", nb::inst_name(text).c_str());
    strings.push_back(code_points_of(text));
  }
  return encode_all(self, strings, {.bos = bos, .eos = eos}, threads);
}

nb::list encode_arrays(PythonTokenizer& self, const nb::list& arrays, OptionalId bos, OptionalId eos,
                       std::optional<int> threads) {
  std::vector<Array> columns;
  for (const nb::handle array : arrays) {
    auto [field, column] = import_array_from(array);
    if (column.shape.layout != Layout::Binary && column.shape.layout != Layout::BinaryView) {
      fail(ErrorKind::Usage, "texts must be strings, not ", describe_type(field));
    }
    columns.push_back(std::move(column));
  }
  return encode_all(self, columns, {.bos = bos, .eos = eos}, threads);
}

nb::bytearray encode_one(PythonTokenizer& self, const nb::str& text, OptionalId bos, OptionalId eos) {
  const CodePoints string = code_points_of(text);
  const std::shared_ptr<BatchEncoder> encoder = self.encoder();
  const TokenRows rows = without_gil([&] { return encoder->encode_one(string, {.bos = bos, .eos = eos}); });
  return nb::bytearray(rows.ids().data(), rows.ids().size_bytes());
}

std::string_view text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

uint64_t fingerprint_of(const nb::bytes& identity, std::string_view pattern) {
  return hash_bytes(as_bytes(text_of(identity)), hash_bytes(as_bytes(pattern)));
}

nb::tuple load_tokenizer(std::string_view kind, const nb::bytes& file, const nb::bytes& identity,
                         std::string_view pattern, int64_t least_vocabulary_size) {
  const std::string_view content = text_of(file);
  Recipe recipe = without_gil([&] {
    if (kind == "tiktoken") return read_tiktoken(content, pattern);
    return kind == "sentencepiece" ? read_sentencepiece(content) : read_hugging_face(content);
  });
  recipe.vocabulary_size = std::max(recipe.vocabulary_size, least_vocabulary_size);
  const auto special_tokens = std::move(recipe.special_tokens);
  const auto roles = std::move(recipe.roles);
  PythonTokenizer tokenizer(make_tokenizer(std::move(recipe), fingerprint_of(identity, pattern)));
  return nb::make_tuple(std::move(tokenizer), special_tokens, roles);
}

PythonTokenizer wrap_library(nb::callable encode, int64_t vocabulary_size, const nb::bytes& identity,
                             std::string_view pattern) {
  const Tokenizer::Description description{
      .vocabulary_size = vocabulary_size, .fingerprint = fingerprint_of(identity, pattern), .is_native = false};
  return PythonTokenizer(library_tokenizer(std::move(encode), description));
}

}  // namespace

std::shared_ptr<BatchEncoder> PythonTokenizer::encoder() {
  if (!encoder_ || !owner_.is_current()) {
    encoder_ = std::make_shared<BatchEncoder>(engine);
    owner_ = {};
  }
  return encoder_;
}

void bind_tokenizer(nb::module_& module) {
  const auto bos = nb::arg("bos").none();
  const auto eos = nb::arg("eos").none();
  nb::class_<PythonTokenizer>(module, "Tokenizer")
      .def_prop_ro("vocabulary_size",
                   [](const PythonTokenizer& self) { return self.engine->description().vocabulary_size; })
      .def_prop_ro("fingerprint", [](const PythonTokenizer& self) { return self.engine->description().fingerprint; })
      .def("encode", &encode_one, nb::arg("text"), bos, eos)
      .def("encode_strings", &encode_tuple, nb::arg("texts"), bos, eos, nb::arg("threads").none())
      .def("encode_arrays", &encode_arrays, nb::arg("arrays"), bos, eos, nb::arg("threads").none());
  module.def("load_tokenizer", &load_tokenizer);
  module.def("library_tokenizer", &wrap_library);
}

}  // namespace headrace::bindings
