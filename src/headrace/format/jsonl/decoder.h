#pragma once

#include <memory>

#include "headrace/format/literal/strictness.h"
#include "headrace/format/record_format.h"

namespace headrace::jsonl {

/// Parses each line once, straight into the columns.
std::unique_ptr<RecordDecoder> make_decoder(const Schema& columns, literal::Strictness strictness);

}  // namespace headrace::jsonl
