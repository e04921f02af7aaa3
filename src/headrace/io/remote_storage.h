#pragma once

#include <memory>

#include "headrace/io/remote_store.h"

namespace headrace {

/// Leaves URLs to the store, and other paths to local storage.
/// It looks at each URL once: what `stat` and `list` first found is what they say from then on.
std::shared_ptr<const Storage> remote_storage(std::shared_ptr<const RemoteStore> store);

}  // namespace headrace
