#pragma once

#include <memory>

#include "headrace/dataset/dataset.h"

namespace headrace {

/// Opens a counted file of records as a shard, whose blocks are its portions and whose columns are the dataset's.
/// A block of a compressed file is reached by reading on from the last, or again from the start.
/// The errors of its blocks and cursors name the file and the place.
std::unique_ptr<Shard> open_record_shard(const Dataset& dataset, size_t file, std::shared_ptr<File> bytes,
                                         BufferPool& pool);

}  // namespace headrace
