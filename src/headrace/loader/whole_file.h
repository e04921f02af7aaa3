#pragma once

#include <memory>
#include <utility>

#include "headrace/io/storage.h"

namespace headrace {

/// Opens a file by fetching all of it. Its metadata and its blocks then cost one round trip between them.
class WholeFileSession final : public ReadSession {
 public:
  /// The file keeps the `reservation` for as long as it holds its bytes.
  WholeFileSession(ReadSession& session, BufferPool& pool, NextUse next_use, std::shared_ptr<void> reservation)
      : session_(session), pool_(pool), next_use_(next_use), reservation_(std::move(reservation)) {}

  std::shared_ptr<File> open(const FileStatus& file) override;

 private:
  ReadSession& session_;
  BufferPool& pool_;
  NextUse next_use_;
  std::shared_ptr<void> reservation_;
};

}  // namespace headrace
