#pragma once

#include <memory>
#include <optional>
#include <string>

#include "headrace/format/record_format.h"

namespace headrace::tokens {

/// Cuts an ArrayFile after each `eos_id`, and at its end.
std::shared_ptr<const RecordFormat> make_documents(std::optional<std::string> dtype, int64_t eos_id);

}  // namespace headrace::tokens
