#pragma once

#include <memory>

#include "headrace/format/format.h"

namespace headrace::webdataset {

std::shared_ptr<const Format> make_format();

}  // namespace headrace::webdataset
