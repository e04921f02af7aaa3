#pragma once

#include <memory>

#include "headrace/io/storage.h"

namespace headrace {

std::shared_ptr<const Storage> local_storage();

}  // namespace headrace
