#include "headrace/token/encoder_pool.h"

namespace headrace {

EncoderPool::Loan EncoderPool::borrow() {
  std::unique_ptr<TextEncoder> encoder = take_idle();
  if (!encoder) encoder = tokenizer_->make_encoder();
  const auto give_back = [this](TextEncoder* lent) {
    const std::scoped_lock lock(mutex_);
    idle_.emplace_back(lent);
  };
  return {encoder.release(), give_back};
}

std::unique_ptr<TextEncoder> EncoderPool::take_idle() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return nullptr;
  std::unique_ptr<TextEncoder> encoder = std::move(idle_.back());
  idle_.pop_back();
  return encoder;
}

}  // namespace headrace
