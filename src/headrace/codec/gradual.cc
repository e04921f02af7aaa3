#include "headrace/codec/gradual.h"

#include <algorithm>
#include <vector>

#include "headrace/base/error.h"
#include "headrace/codec/stream_decoder.h"

namespace headrace {
namespace {

using Output = std::span<uint8_t>;

class FromPieces final : public GradualDecompressor {
 public:
  FromPieces(Codec codec, std::unique_ptr<StreamDecoder> decoder, std::span<const Bytes> pieces)
      : codec_(codec), decoder_(std::move(decoder)), pieces_(pieces) {}

  void read(Output output) override {
    while (!output.empty()) {
      while (input_.empty() && !pieces_.empty()) {
        input_ = pieces_.front();
        pieces_ = pieces_.subspan(1);
      }
      const size_t before = input_.size() + output.size();
      decoder_->decode(input_, output);
      if (input_.size() + output.size() == before) corrupt("the ", codec_name(codec_), " data is damaged");
    }
  }

 private:
  Codec codec_;
  std::unique_ptr<StreamDecoder> decoder_;
  std::span<const Bytes> pieces_;
  Bytes input_;
};

class AllAtOnce final : public GradualDecompressor {
 public:
  AllAtOnce(Codec codec, std::span<const Bytes> pieces, int64_t size) : contents_(size), rest_(contents_) {
    std::vector<uint8_t> input;
    for (const Bytes piece : pieces) input.insert(input.end(), piece.begin(), piece.end());
    decompress(codec, input, contents_);
  }

  void read(Output output) override {
    if (output.size() > rest_.size()) fail(ErrorKind::Internal, "a read past the end of decompressed data");
    std::ranges::copy(rest_.first(output.size()), output.begin());
    rest_ = rest_.subspan(output.size());
  }

 private:
  std::vector<uint8_t> contents_;
  Bytes rest_;
};

}  // namespace

std::unique_ptr<GradualDecompressor> decompress_gradually(Codec codec, std::span<const Bytes> pieces, int64_t size) {
  if (auto decoder = StreamDecoder::start(codec))
    return std::make_unique<FromPieces>(codec, std::move(decoder), pieces);
  return std::make_unique<AllAtOnce>(codec, pieces, size);
}

}  // namespace headrace
