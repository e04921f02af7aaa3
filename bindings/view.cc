// A dataset's `where` and `map`, as the loader's threads call them.
#include "view.h"

#include <utility>

#include "batch.h"
#include "capsules.h"
#include "errors.h"
#include "headrace/column/builder.h"

namespace headrace::bindings {
namespace {

class PythonView final : public View {
 public:
  PythonView(nb::object apply, nb::handle schema, uint64_t fingerprint, bool keeps_rows)
      : apply_(std::move(apply)),
        schema_(std::make_shared<const Schema>(to_schema(without_encodings(import_field_from(schema))))),
        fingerprint_(fingerprint),
        keeps_rows_(keeps_rows) {}
  ~PythonView() override { drop_anywhere(apply_); }
  PythonView(const PythonView&) = delete;
  PythonView& operator=(const PythonView&) = delete;

  const std::shared_ptr<const Schema>& schema() const override { return schema_; }
  uint64_t fingerprint() const override { return fingerprint_; }
  bool keeps_rows() const override { return keeps_rows_; }

  // The results are copied, which expands encodings and leaves no memory that needs the GIL to be freed.
  Batch apply(const Batch& rows, BufferPool& pool) const override {
    return in_python([&] {
      std::vector<Array> results;
      for (const nb::handle result : apply_(PythonBatch(rows))) results.push_back(import_array_from(result).array);
      return without_gil([&] { return join(results, pool); });
    });
  }

 private:
  Batch join(std::span<const Array> results, BufferPool& pool) const {
    int64_t rows = 0;
    for (const Array& result : results) rows += result.length;
    const auto arrays = std::make_shared<std::vector<Array>>();
    for (const Field& field : schema_->fields) {
      ArrayBuilder builder(field, pool);
      builder.expect(rows);
      for (const Array& result : results) builder.append(result.children[arrays->size()], result.offset, result.length);
      arrays->push_back(builder.finish());
    }
    return {schema_, arrays, 0, rows, rows};
  }

  nb::object apply_;
  std::shared_ptr<const Schema> schema_;
  uint64_t fingerprint_;
  bool keeps_rows_;
};

}  // namespace

std::shared_ptr<const View> python_view(nb::object apply, nb::handle schema, uint64_t fingerprint, bool keeps_rows) {
  return std::make_shared<const PythonView>(std::move(apply), schema, fingerprint, keeps_rows);
}

}  // namespace headrace::bindings
