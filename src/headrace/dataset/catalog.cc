#include "headrace/dataset/catalog.h"

#include <algorithm>
#include <map>
#include <set>

#include "headrace/base/error.h"
#include "headrace/base/hash.h"
#include "headrace/dataset/column_names.h"
#include "headrace/dataset/discovery.h"
#include "headrace/dataset/schema_matching.h"
#include "headrace/dataset/survey.h"

namespace headrace {
namespace {

// Some writers store a partition's column in the files as well. The stored one has the true type.
std::vector<Partition> unstored_partitions(const FoundFile& found, const Schema& stored) {
  std::vector<Partition> partitions = partitions_of(found.below_source);
  std::erase_if(partitions, [&](const Partition& partition) {
    return std::ranges::count(stored.fields, partition.key, &Field::name) > 0;
  });
  return partitions;
}

std::set<std::string> keys_with_text_values(const std::vector<CatalogFile>& files) {
  std::set<std::string> keys;
  for (const CatalogFile& file : files) {
    for (const Partition& partition : file.partitions) {
      if (partition.value && !partition.as_integer()) keys.insert(partition.key);
    }
  }
  return keys;
}

/// Takes the files in order, each with its record.
class CatalogBuilder {
 public:
  explicit CatalogBuilder(size_t files) { catalog_.files.reserve(files); }

  void add(FoundFile found) {
    ShardRecord& record = found.record;
    CatalogFile file{.format = record.kind->format,
                     .first_row = catalog_.rows,
                     .rows = record.rows,
                     .fingerprint = record.fingerprint,
                     .notes = std::move(record.notes),
                     .index = std::move(found.index)};
    const auto check = [&] {
      file.partitions = unstored_partitions(found, record.kind->schema);
      file.column_map = find_group(record.kind, file.partitions);
      if (__builtin_add_overflow(catalog_.rows, file.rows, &catalog_.rows)) corrupt("it has impossibly many rows");
    };
    at_place(check, found.status.path);
    catalog_.fingerprint = hash_combine(catalog_.fingerprint, file.fingerprint);
    if (const std::string& commit = found.status.commit; !commit.empty()) {
      catalog_.fingerprint = hash_bytes(as_bytes(commit), catalog_.fingerprint);
    }
    file.status = std::move(found.status);
    catalog_.files.push_back(std::move(file));
  }

  Catalog finish(const OpenOptions& options) && {
    const std::set<std::string> text_keys = keys_with_text_values(catalog_.files);
    std::vector<FileColumns> distinct;
    for (const Group& group : groups_) {
      const CatalogFile& file = catalog_.files[group.first_file];
      distinct.push_back({file.status.path, group.kind->schema});
      for (const Partition& partition : file.partitions) {
        distinct.back().schema.fields.emplace_back(partition.key, text_keys.contains(partition.key) ? "u" : "i");
      }
    }

    MatchedColumns matched = match_columns(distinct, options.columns);
    catalog_.schema = std::move(matched.schema);
    catalog_.selection = std::move(matched.selection);
    catalog_.is_delegated.resize(catalog_.schema.fields.size());
    for (size_t map = 0; map < groups_.size(); ++map) {
      const ShardKind& kind = *groups_[map].kind;
      for (size_t column = 0; column < catalog_.is_delegated.size(); ++column) {
        if (std::ranges::binary_search(kind.delegated, matched.places[map][column]))
          catalog_.is_delegated[column] = true;
      }
      catalog_.column_maps.push_back({hash_fields(kind.schema.fields), std::move(matched.places[map])});
    }
    catalog_.is_checked = std::vector<std::atomic<bool>>(catalog_.files.size());
    return std::move(catalog_);
  }

 private:
  /// Files with the same stored and partition columns.
  struct Group {
    std::shared_ptr<const ShardKind> kind;
    size_t first_file = 0;
  };

  size_t find_group(const std::shared_ptr<const ShardKind>& kind, const std::vector<Partition>& partitions) {
    uint64_t keys = 0;
    for (const Partition& partition : partitions) keys = hash_bytes(as_bytes(partition.key), keys);
    const auto [place, is_new] = group_places_.try_emplace({kind.get(), keys}, groups_.size());
    if (is_new) {
      check_names(kind->schema.fields);
      groups_.push_back({kind, catalog_.files.size()});
    }
    return place->second;
  }

  Catalog catalog_;
  std::vector<Group> groups_;
  std::map<std::pair<const ShardKind*, uint64_t>, size_t> group_places_;
};

}  // namespace

Catalog read_catalog(const std::vector<std::string>& sources, const OpenOptions& options,
                     std::shared_ptr<const Storage> storage, Formats formats, const Poll& poll) {
  const Recogniser recogniser(std::move(formats), options.format);
  ScopedSession session(*storage, IoMode::Pread, options.cache);
  std::vector<FoundFile> found =
      Discovery{*storage, session, recogniser, options.split, poll, options.index}.find_files(sources);
  survey(found, session, recogniser, poll);
  CatalogBuilder builder(found.size());
  for (FoundFile& file : found) builder.add(std::move(file));
  Catalog catalog = std::move(builder).finish(options);
  catalog.storage = std::move(storage);
  catalog.cache = options.cache;
  return catalog;
}

}  // namespace headrace
