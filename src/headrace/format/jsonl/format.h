#pragma once

#include <memory>

#include "headrace/format/format.h"

namespace headrace::jsonl {

/// Each line that is not blank is a JSON object, whose keys are the columns.
std::shared_ptr<const Format> make_format();

}  // namespace headrace::jsonl
