#pragma once

#include <memory>

#include "headrace/io/storage.h"

namespace headrace::io {

std::unique_ptr<ReadSession> start_local_session(ReadOptions options);

}  // namespace headrace::io
