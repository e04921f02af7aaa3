#include "headrace/format/tokens/documents.h"

#include <array>

#include "headrace/base/mask_bits.h"
#include "headrace/column/integer_types.h"
#include "headrace/format/tokens/array_file.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/format/tokens/documents.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::tokens::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

/// Returns the bytes after the last document.
template <class T>
Bytes cut_as(Bytes bytes, uint64_t eos_id, std::vector<Bytes>& documents) {
  const hn::ScalableTag<T> tag;
  const hn::Repartition<uint8_t, decltype(tag)> raw;
  const auto eos = hn::Set(tag, static_cast<T>(eos_id));
  size_t start = 0;
  for (size_t at = 0; at < bytes.size(); at += hn::Lanes(raw)) {
    const auto is_eos = hn::Eq(hn::BitCast(tag, hn::LoadU(raw, &bytes[at])), eos);
    if (hn::AllFalse(tag, is_eos)) continue;
    for (uint64_t found = only_lanes(hn::BitsFromMask(tag, is_eos), hn::Lanes(tag)); found != 0; found &= found - 1) {
      const size_t end = at + (std::countr_zero(found) + 1) * sizeof(T);
      if (end > bytes.size()) break;
      documents.push_back(bytes.subspan(start, end - start));
      start = end;
    }
  }
  return bytes.subspan(start);
}

Bytes cut(Bytes bytes, int32_t width, uint64_t eos_id, std::vector<Bytes>& documents) {
  switch (width) {
    case 1: return cut_as<uint8_t>(bytes, eos_id, documents);
    case 2: return cut_as<uint16_t>(bytes, eos_id, documents);
    case 4: return cut_as<uint32_t>(bytes, eos_id, documents);
    default: return cut_as<uint64_t>(bytes, eos_id, documents);
  }
}

}  // namespace
}  // namespace headrace::tokens::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::tokens {
namespace {

HWY_EXPORT(cut);

/// The files' headers say all there is to learn.
class Learner final : public SchemaLearner {
 public:
  explicit Learner(std::optional<Field> number) : number_(std::move(number)) {}

  void learn(std::span<const Bytes> /*records*/) override {}

  void merge(const SchemaLearner& later) override {
    if (!number_) number_ = dynamic_cast<const Learner&>(later).number_;
  }

  Schema schema() const override {
    return {.fields = {number_ ? Field(std::string(kColumn), "+l", {*number_}) : Field(std::string(kColumn), "n")}};
  }

 private:
  std::optional<Field> number_;
};

class Decoder final : public RecordDecoder {
 public:
  explicit Decoder(const Schema& columns) : columns_(columns.fields) {}

  std::vector<Array> decode(std::span<const Bytes> records, BufferPool& pool,
                            std::vector<BadRecord>& /*bad*/) const override {
    if (columns_.empty()) return {};
    int64_t bytes = 0;
    for (const Bytes record : records) bytes += std::ssize(record);
    ArrayBuilder lists(columns_[0], pool);
    lists.expect(std::ssize(records), bytes);
    const int64_t width = columns_[0].children[0].shape.width;
    for (const Bytes record : records) {
      lists.extend_lists(std::array{0U});
      copy_bytes(lists.child(0).extend_fixed(std::ssize(record) / width), record.data(), std::ssize(record));
    }
    return {lists.finish()};
  }

 private:
  std::vector<Field> columns_;
};

class Documents final : public RecordFormat {
 public:
  /// The type of number is known once a file's start has been read.
  Documents(std::optional<std::string> dtype, int64_t eos_id, std::optional<Field> number)
      : dtype_(std::move(dtype)), eos_id_(eos_id), number_(std::move(number)) {}

  // Whatever it starts with is a token, and not the mark of a compression.
  bool recognises(Bytes /*head*/) const override { return true; }
  int64_t head_bytes() const override { return kMostHeaderBytes; }

  FileStart read_start(Bytes head) const override {
    ArrayFile file(head, dtype_);
    const bool is_signed = file.number.format[0] >= 'a';
    const int bits = 8 * file.number.shape.width - (is_signed ? 1 : 0);
    if (!is_integer(file.number) || std::cmp_greater(std::bit_width<uint64_t>(eos_id_), bits)) {
      fail(ErrorKind::Usage, "its numbers are ", describe_type(file.number), ", so none is the id ", eos_id_);
    }
    return {file.header_bytes, std::make_shared<const Documents>(dtype_, eos_id_, std::move(file.number))};
  }

  int64_t frame(Bytes bytes, bool is_end, std::vector<Bytes>& records) const override {
    const int32_t width = number().shape.width;
    const Bytes rest = HWY_DYNAMIC_DISPATCH(cut)(bytes, width, eos_id_, records);
    if (!is_end) return std::ssize(bytes) - std::ssize(rest);
    if (rest.size() % width != 0) {
      throw Error(ErrorKind::Corrupt, "the file ends within a number", "check dtype=, and that the file is whole");
    }
    if (!rest.empty()) records.push_back(rest);
    return std::ssize(bytes);
  }

  std::unique_ptr<SchemaLearner> start_learning() const override { return std::make_unique<Learner>(number_); }

  std::unique_ptr<RecordDecoder> make_decoder(const Schema& columns, bool /*is_every_column*/) const override {
    for (const Field& column : columns.fields) {
      if (column.name != kColumn || column.shape.layout != Layout::List ||
          (number_ && column.children[0].format != number_->format)) {
        fail(ErrorKind::Usage, "it has 'tokens' of ", describe_type(number()), ", but the dataset has '", column.name,
             "' of ", describe_type(column));
      }
    }
    return std::make_unique<Decoder>(columns);
  }

 private:
  const Field& number() const {
    if (!number_) fail(ErrorKind::Usage, "files of tokens take dtype=, not schema=");
    return *number_;
  }

  std::optional<std::string> dtype_;
  int64_t eos_id_;
  std::optional<Field> number_;
};

}  // namespace

std::shared_ptr<const RecordFormat> make_documents(std::optional<std::string> dtype, int64_t eos_id) {
  return std::make_shared<const Documents>(std::move(dtype), eos_id, std::nullopt);
}

}  // namespace headrace::tokens
#endif
