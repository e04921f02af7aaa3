#include "csv.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <iterator>

#include "capsules.h"
#include "errors.h"
#include "headrace/format/csv/format.h"

namespace headrace::bindings {
namespace {

class PyarrowSplitter final : public csv::Splitter {
 public:
  csv::SplitRecords split(Bytes text, csv::Dialect dialect, size_t fields,
                          const std::vector<size_t>& wanted) const override {
    return in_python([&] {
      // A copy, since pyarrow's reading thread may hold it after the call.
      const nb::object result =
          nb::module_::import_("headrace.csv_splitter")
              .attr("split")(nb::bytes(text.data(), text.size()), to_name({&dialect.delimiter, 1}), dialect.has_quotes,
                             fields, wanted);
      csv::SplitRecords split{.columns = import_array_from(result[0]).array.children};
      for (const auto& [record, count] : nb::cast<std::vector<std::pair<size_t, size_t>>>(result[1])) {
        split.misfits.push_back({.record = record, .fields = count});
      }
      return split;
    });
  }
};

}  // namespace

Formats with_csv(Formats formats) {
  std::ranges::move(csv::make_formats(std::make_shared<const PyarrowSplitter>()), std::back_inserter(formats));
  return formats;
}

}  // namespace headrace::bindings
