#include "headrace/column/tensor.h"

#include "headrace/base/error.h"

namespace headrace {

int64_t count_elements(std::span<const int64_t> axes) {
  int64_t count = 1;
  for (const int64_t axis : axes) {
    if (__builtin_mul_overflow(count, axis, &count)) corrupt("a shape is impossibly large");
  }
  return count;
}

Field tensor_of(const Field& value, std::span<const int64_t> axes) {
  if (axes.empty()) return value;
  const int64_t size = count_elements(axes);
  if (size <= 0 || size > INT32_MAX) fail(ErrorKind::Unsupported, "a row cannot be an array of ", size, " values");
  Field tensor(value.name, concat("+w:", size), {value});
  if (axes.size() == 1) return tensor;
  std::string shape;
  for (const int64_t axis : axes) shape += concat(shape.empty() ? "" : ",", axis);
  tensor.metadata = {{"ARROW:extension:name", "arrow.fixed_shape_tensor"},
                     {"ARROW:extension:metadata", concat(R"({"shape":[)", shape, "]}")}};
  return tensor;
}

}  // namespace headrace
