#pragma once

#include <memory>

#include "headrace/format/format.h"

namespace headrace::plain_text {

/// Each line of a UTF-8 file, an empty one too, is a row of the column "text".
std::shared_ptr<const Format> make_format();

}  // namespace headrace::plain_text
