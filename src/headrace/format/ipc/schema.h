#pragma once

#include "headrace/column/schema.h"
#include "headrace/format/ipc/flatbuffer.h"

namespace headrace::ipc {

/// The schema as stored, encodings included.
Schema parse_schema(const Table& schema);

bool is_big_endian(const Table& schema);

/// Parses a whole schema message, such as Parquet keeps under "ARROW:schema".
Schema parse_schema_message(Bytes message);

}  // namespace headrace::ipc
