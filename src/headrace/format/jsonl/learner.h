#pragma once

#include <memory>

#include "headrace/format/record_format.h"

namespace headrace::jsonl {

/// Gives each field a type that changes none of its values. Where Arrow has none, the field is JSON text.
std::unique_ptr<SchemaLearner> make_learner();

}  // namespace headrace::jsonl
