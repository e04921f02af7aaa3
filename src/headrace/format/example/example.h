#pragma once

#include <memory>

#include "headrace/format/record_format.h"

// Records that are tf.Examples, SequenceExamples or plain bytes, whichever file format frames them.
// These take the payloads alone, each followed by BufferPool::kSlack readable bytes.
namespace headrace::example {

std::unique_ptr<SchemaLearner> start_learning();

/// A column's type that no feature can fill is an error.
std::unique_ptr<RecordDecoder> make_decoder(const Schema& columns, bool is_every_column);

}  // namespace headrace::example
