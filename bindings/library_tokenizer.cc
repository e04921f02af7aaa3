#include <nanobind/stl/vector.h>

#include <algorithm>

#include "errors.h"
#include "tokenizer.h"

namespace headrace::bindings {
namespace {

class LibraryEncoder final : public TextEncoder {
 public:
  explicit LibraryEncoder(nb::handle encode) : encode_(encode) {}

 private:
  using Rows = std::vector<std::vector<TokenId>>;

  void encode_valid(std::span<const std::string_view> texts, Framing framing, TokenRows& output) override {
    Rows rows;
    try {
      rows = in_python([&] { return call(texts); });
    } catch (const Error&) {
      if (texts.size() == 1) throw;
      // One at a time, to find the text that it refuses.
      for (const std::string_view& text : texts) encode_valid({&text, 1}, framing, output);
    }
    for (const std::vector<TokenId>& ids : rows) {
      output.append(framing.bos);
      std::ranges::copy(ids, output.extend(std::ssize(ids)));
      output.append(framing.eos);
      output.end_row();
    }
  }

  Rows call(std::span<const std::string_view> texts) const {
    nb::list strings;
    for (const std::string_view text : texts) strings.append(nb::str(text.data(), text.size()));
    return nb::cast<Rows>(encode_(strings));
  }

  nb::handle encode_;
};

class LibraryTokenizer final : public Tokenizer {
 public:
  LibraryTokenizer(nb::callable encode, Description description) : Tokenizer(description), encode_(std::move(encode)) {}

  ~LibraryTokenizer() override { drop_anywhere(encode_); }
  LibraryTokenizer(const LibraryTokenizer&) = delete;
  LibraryTokenizer& operator=(const LibraryTokenizer&) = delete;

  std::unique_ptr<TextEncoder> make_encoder() const override { return std::make_unique<LibraryEncoder>(encode_); }

 private:
  nb::object encode_;
};

}  // namespace

std::shared_ptr<const Tokenizer> library_tokenizer(nb::callable encode, Tokenizer::Description description) {
  return std::make_shared<LibraryTokenizer>(std::move(encode), description);
}

}  // namespace headrace::bindings
