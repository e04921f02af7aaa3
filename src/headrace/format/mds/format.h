#pragma once

#include <memory>

#include "headrace/format/format.h"
#include "headrace/format/mds/hashes.h"

namespace headrace::mds {

/// MosaicML Streaming's format. Without a library, cryptographic hashes go unchecked.
std::shared_ptr<const Format> make_format(HashLibrary hashes = {});

}  // namespace headrace::mds
