#include "headrace/dataset/constant_column.h"

#include <vector>

#include "headrace/base/byte_writing.h"

namespace headrace {
namespace {

class ConstantCursor final : public Cursor {
 public:
  explicit ConstantCursor(const std::optional<std::string>& value) : value_(value) {}

  void skip(int64_t /*rows*/) override {}

  void read(int64_t rows, ArrayBuilder& into) override {
    if (!value_) {
      into.append_nulls(rows);
      return;
    }
    const Bytes value = as_bytes(*value_);
    const bool is_fixed = into.field().shape.layout == Layout::Fixed;
    if (!is_fixed) sizes_.resize(rows, static_cast<uint32_t>(value.size()));
    uint8_t* out = is_fixed ? into.extend_fixed(rows) : into.extend_binary(sizes_);
    // Doubling what is there takes a few long copies, in place of a short one for each row.
    const int64_t total = rows * std::ssize(value);
    copy_bytes(out, value.data(), std::min(total, std::ssize(value)));
    for (int64_t done = std::ssize(value); done < total; done *= 2) {
      copy_bytes(out + done, out, std::min(done, total - done));
    }
  }

 private:
  const std::optional<std::string>& value_;
  std::vector<uint32_t> sizes_;
};

}  // namespace

ConstantColumn::ConstantColumn(const Field& field) : bytes_per_row_(field.shape.width) {}

ConstantColumn::ConstantColumn(const Field& field, const Partition& partition) : ConstantColumn(field) {
  if (is_text(field)) {
    value_ = partition.value;
    if (value_) bytes_per_row_ += std::ssize(*value_);
  } else if (const std::optional<int32_t> number = partition.as_integer()) {
    append_raw(value_.emplace(), *number);
  }
}

std::unique_ptr<Cursor> ConstantColumn::open() const { return std::make_unique<ConstantCursor>(value_); }

}  // namespace headrace
