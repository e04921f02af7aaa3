#pragma once

#include <memory>

#include "headrace/format/record_format.h"

// A member stays the bytes that it is, unless its extension says that it is text or a class's number.
namespace headrace::webdataset {

std::unique_ptr<SchemaLearner> start_learning();
std::unique_ptr<RecordDecoder> make_decoder(const Schema& columns, bool is_every_column);

}  // namespace headrace::webdataset
