#include "headrace/format/registry.h"

#include "headrace/format/ipc/format.h"
#include "headrace/format/parquet/format.h"

namespace headrace {

Formats all_formats(std::shared_ptr<const parquet::Delegate> parquet_delegate) {
  return {parquet::make_format(std::move(parquet_delegate)), ipc::make_format()};
}

}  // namespace headrace
