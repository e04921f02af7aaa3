#include "headrace/format/csv/learner.h"

#include <map>
#include <utility>

#include "headrace/format/csv/values.h"

namespace headrace::csv {
namespace {

class Learner final : public SchemaLearner {
 public:
  explicit Learner(Table table) : table_(std::move(table)) {
    for (const std::string& name : table_.names) evidence_of(name);
  }

  void learn(std::span<const Bytes> records) override {
    std::vector<size_t> open;
    for (size_t column = 0; column < table_.names.size(); ++column) {
      if (!evidence_of(table_.names[column]).is_settled()) open.push_back(column);
    }
    if (open.empty()) return;
    BufferPool pool(0);
    std::vector<BadRecord> bad;
    const Fields fields = table_.split(records, open, pool, bad);
    for (size_t i = 0; i < open.size(); ++i) {
      const Array& texts = fields.columns[i];
      Evidence& evidence = evidence_of(table_.names[open[i]]);
      for (int64_t row = 0; row < texts.length && !evidence.is_settled(); ++row) {
        if (texts.is_valid(row)) evidence.add(texts.bytes_at(row));
      }
    }
  }

  void merge(const SchemaLearner& later) override {
    const auto& other = dynamic_cast<const Learner&>(later);
    for (const std::string& name : other.names_) evidence_of(name).merge(other.evidence_.at(name));
  }

  Schema schema() const override {
    Schema schema;
    for (const std::string& name : names_) schema.fields.push_back(evidence_.at(name).field(name));
    return schema;
  }

 private:
  Evidence& evidence_of(const std::string& name) {
    const auto [entry, is_new] = evidence_.try_emplace(name);
    if (is_new) names_.push_back(name);
    return entry->second;
  }

  Table table_;
  /// Of all the files so far, in order.
  std::vector<std::string> names_;
  std::map<std::string, Evidence> evidence_;
};

}  // namespace

std::unique_ptr<SchemaLearner> make_learner(Table table) { return std::make_unique<Learner>(std::move(table)); }

}  // namespace headrace::csv
