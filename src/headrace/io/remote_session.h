#pragma once

#include <memory>

#include "headrace/io/remote_memory.h"

namespace headrace::io {

/// Reads URLs from the store, and other paths from local storage.
std::unique_ptr<ReadSession> start_remote_session(std::shared_ptr<const RemoteStore> store,
                                                  std::shared_ptr<RemoteMemory> memory, ReadOptions options);

}  // namespace headrace::io
