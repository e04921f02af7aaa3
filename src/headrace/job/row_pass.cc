#include "headrace/job/row_pass.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "headrace/base/hash.h"
#include "headrace/column/running_sum.h"
#include "headrace/dataset/catalog.h"
#include "headrace/dataset/records/record_file.h"
#include "headrace/format/jsonl/learner.h"

namespace headrace {

RowPass::RowPass(Dataset dataset, const std::vector<Stretch>& stretches)
    : dataset_(std::move(dataset)),
      session_(dataset_.storage(), IoMode::Auto, dataset_.cache()),
      route_(dataset_, legs_of(stretches), session_.session(), session_.pool()),
      skipped_(dataset_.skip_bad()) {}

std::optional<size_t> RowPass::next() {
  batch_.reset();
  portion_.reset();
  while (!scanner_ || !(portion_ = scanner_->next())) {
    scanner_.reset();
    if (next_stretch_ == route_.legs().size()) return std::nullopt;
    route_.reach(next_stretch_);
    scanner_ = route_.start(next_stretch_++);
  }
  return next_stretch_ - 1;
}

const Batch& RowPass::decode() {
  if (!batch_) batch_ = portion_->decode(skipped_);
  return *batch_;
}

std::span<const Bytes> RowPass::records() {
  if (dataset_.skip_bad() > 0) decode();
  portion_->read();
  return portion_->records();
}

uint64_t RowPass::digest_records(uint64_t digest) {
  const std::span<const Bytes> all = records();
  if (all.empty()) return digest;
  RunningSum sum;
  sum.update({all.front().data(), all.back().data() + all.back().size()});
  return hash_combine(digest, sum.value());
}

void RowPass::refuse_keys(const std::vector<std::string>& keys, const std::string& reason, const std::string& hint) {
  decode();
  const std::span<const Bytes> lines = records();
  for (const std::string& key : keys) {
    for (size_t row = 0; row < lines.size(); ++row) {
      if (memmem(lines[row].data(), lines[row].size(), key.data(), key.size()) == nullptr) continue;
      const std::unique_ptr<SchemaLearner> learner = jsonl::make_learner();
      learner->learn(lines.subspan(row, 1));
      if (std::ranges::count(learner->schema().fields, key, &Field::name) == 0) continue;
      throw Error(ErrorKind::Usage,
                  concat(portion_->place_of(static_cast<int64_t>(row)), ": it has the key '", key, "', ", reason),
                  hint);
    }
  }
}

RecordFileStart read_record_file_start(const Dataset& dataset, size_t file) {
  const CatalogFile& entry = dataset.catalog()->files[file];
  ScopedSession session(dataset.storage(), IoMode::Pread, dataset.cache());
  const auto read = [&] {
    const RecordFile opened(entry.status.path, entry.format, session.open(entry.status), session.pool());
    return RecordFileStart{opened.wrapping(), opened.read_header()};
  };
  return at_place(read, entry.status.path);
}

}  // namespace headrace
