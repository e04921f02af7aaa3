// A feature that always has one value is a scalar, and any other a list. Bytes that are always UTF-8 are text.
// Columns are in the order of their names, since writers put keys in any order.

#include <algorithm>
#include <map>

#include "headrace/base/limits.h"
#include "headrace/base/utf8.h"
#include "headrace/format/example/example.h"
#include "headrace/format/example/message.h"

namespace headrace::example {
namespace {

/// What has been seen of a feature, or of a feature list's steps.
struct Seen {
  /// The first. Decoding reports the records that have another.
  Kind kind = Kind::None;
  bool is_list = false;
  bool is_binary = false;

  void add(const Feature& feature) {
    int64_t count = 0;
    const auto add_bytes = [&](std::string_view bytes) {
      if (feature.kind == Kind::Bytes) {
        ++count;
        is_binary = is_binary || !is_utf8(bytes);
      } else if (feature.kind == Kind::Float) {
        count += std::ssize(bytes) / 4;
      } else {
        // Two values are as good as many.
        const std::string_view start = bytes.substr(0, 2 * kMaxVarintBytes);
        count += std::ranges::count_if(as_bytes(start), [](uint8_t byte) { return byte < 0x80; });
      }
    };
    feature.for_each_value(add_bytes, [&](uint64_t) { ++count; });
    merge({.kind = feature.kind, .is_list = count != 1 && feature.kind != Kind::None});
  }

  void merge(const Seen& later) {
    if (kind == Kind::None) kind = later.kind;
    is_list |= later.is_list;
    is_binary |= later.is_binary;
  }

  Field field(std::string name, bool has_steps) const {
    const char* bytes = is_binary ? "z" : "u";
    const char* numbers = kind == Kind::Float ? "f" : "l";
    Field type("item", kind == Kind::Bytes ? bytes : numbers);
    if (kind == Kind::None) return {std::move(name), "n"};
    if (is_list) type = Field("item", "+l", {type});
    if (has_steps) type = Field("item", "+l", {type});
    type.name = std::move(name);
    if (type.name == kPayloadColumn) type.metadata.emplace_back(kFeatureMark, "");
    return type;
  }
};

class Learner final : public SchemaLearner {
 public:
  void learn(std::span<const Bytes> records) override {
    for (const Bytes record : records) {
      try {
        read(as_text(record));
      } catch (const Error&) {
        ++others_;
        continue;
      }
      examples_ += entries_.empty() ? 0 : 1;
      others_ += entries_.empty() && !record.empty() ? 1 : 0;
      for (const Entry& entry : entries_) add(entry.has_steps ? lists_ : features_, entry.key, entry.seen);
    }
  }

  void merge(const SchemaLearner& later) override {
    const auto& other = dynamic_cast<const Learner&>(later);
    examples_ += other.examples_;
    others_ += other.others_;
    for (const auto& [key, seen] : other.features_) add(features_, key, seen);
    for (const auto& [key, seen] : other.lists_) add(lists_, key, seen);
  }

  Schema schema() const override {
    if (others_ > examples_) return {.fields = {Field(std::string(kPayloadColumn), "z")}};
    Schema schema;
    for (const auto& [key, seen] : features_) schema.fields.push_back(seen.field(key, false));
    for (const auto& [key, seen] : lists_) {
      schema.fields.push_back(seen.field(features_.contains(key) ? concat(kListPrefix, key) : key, true));
    }
    std::ranges::sort(schema.fields, {}, &Field::name);
    return schema;
  }

 private:
  using ByKey = std::map<std::string, Seen, std::less<>>;

  struct Entry {
    std::string_view key;
    bool has_steps = false;
    Seen seen;
  };

  void read(std::string_view record) {
    entries_.clear();
    for_each_entry(record, [&](std::string_view key, bool has_steps, std::string_view value) {
      if (!is_utf8(key)) refuse_message();
      Seen& seen = entries_.emplace_back(Entry{key, has_steps, {}}).seen;
      if (has_steps) {
        for_each_step(value, [&](const Feature& step) {
          seen.add(step);
          seen.is_list |= step.kind == Kind::None;
        });
      } else {
        seen.add(Feature(value));
      }
    });
  }

  static void add(ByKey& known, std::string_view key, const Seen& seen) {
    if (const auto found = known.find(key); found != known.end()) {
      found->second.merge(seen);
    } else {
      known.emplace(key, seen);
      limits::kLearnedColumns.check_so_far(std::ssize(known));
    }
  }

  ByKey features_;
  ByKey lists_;
  int64_t examples_ = 0;
  int64_t others_ = 0;
  /// Of one record, which counts only if all of it can be read.
  std::vector<Entry> entries_;
};

}  // namespace

std::unique_ptr<SchemaLearner> start_learning() { return std::make_unique<Learner>(); }

}  // namespace headrace::example
