#include "headrace/format/record_file.h"

#include <utility>

#include "headrace/codec/compress.h"

namespace headrace {
namespace {

class Concatenation final : public ShardWriter {
 public:
  Concatenation(ByteSink& sink, Buffer empty_file) : sink_(&sink), empty_file_(std::move(empty_file)) {}

  int64_t size_with(const EncodedBlock& block) const override { return sink_->size() + block.size(); }

  void append(const EncodedBlock& block) override { block.write_to(*sink_); }

  void finish() override {
    if (sink_->size() == 0 && !empty_file_.empty()) sink_->write(empty_file_.bytes());
  }

 private:
  ByteSink* sink_;
  Buffer empty_file_;
};

}  // namespace

RecordFiles::RecordFiles(Codec codec, int level) : codec_(codec), level_(level) {
  if (codec != Codec::None) empty_file_ = headrace::compress(codec, level, as_bytes(""), pool_);
}

EncodedBlock RecordFiles::compress(EncodedBlock block) {
  if (codec_ == Codec::None) return block;
  for (Buffer& piece : block.pieces) piece = headrace::compress(codec_, level_, piece.bytes(), pool_);
  return block;
}

std::unique_ptr<ShardWriter> RecordFiles::start(ByteSink& sink) const {
  return std::make_unique<Concatenation>(sink, empty_file_);
}

}  // namespace headrace
