#pragma once

#include <memory>

#include "bindings.h"
#include "headrace/io/storage.h"

namespace headrace::bindings {

/// The storage behind a `headrace.remote.stores.Stores`, or local storage for None.
std::shared_ptr<const Storage> storage_of(nb::handle stores);

/// The last step of the interpreter's exit.
void close_stores(bool has_abandoned_requests);

}  // namespace headrace::bindings
