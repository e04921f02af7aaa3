#include "headrace/dataset/catalog.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "headrace/base/error.h"
#include "headrace/base/hash.h"
#include "headrace/dataset/column_names.h"
#include "headrace/dataset/discovery.h"
#include "headrace/dataset/schema_matching.h"

namespace headrace {
namespace {

constexpr int64_t kSampleBytes = 4 * kKiB;

/// One copy of each distinct set of columns, so that memory does not grow with files times columns. Thread-safe.
class DistinctColumns {
 public:
  struct Entry {
    /// The first file that has them. Its metadata is kept, whichever thread came first.
    size_t file = SIZE_MAX;
    Schema stored;
    uint64_t stored_hash = 0;
    std::vector<size_t> delegated;
  };

  /// Returns the key of the file's entry.
  uint64_t add(size_t file, const Shard& shard, const std::vector<Partition>& partitions) {
    const Schema& schema = shard.schema();
    const uint64_t stored_hash = hash_fields(schema.fields);
    uint64_t key = stored_hash;
    std::vector<size_t> delegated;
    for (size_t column = 0; column < schema.fields.size(); ++column) {
      if (shard.is_delegated(column)) key = hash_combine(key, delegated.emplace_back(column));
    }
    for (const Partition& partition : partitions) key = hash_bytes(as_bytes(partition.key), key);
    const std::scoped_lock lock(mutex_);
    if (Entry& entry = entries_[key]; file < entry.file) entry = {file, schema, stored_hash, std::move(delegated)};
    return key;
  }

  /// Once every file has been added.
  Entry& at(uint64_t key) { return entries_.at(key); }

 private:
  std::mutex mutex_;
  std::map<uint64_t, Entry> entries_;
};

// Names and times are left out, so that a saved state outlives a move or a copy of the data.
uint64_t fingerprint_of(File& file, Bytes head, int64_t rows) {
  const int64_t last = file.size() - std::ssize(head);
  uint64_t hash = hash_bytes(head, hash_combine(file.size(), rows));
  for (const int64_t offset : {last / 2, last}) {
    if (offset > 0) hash = hash_bytes(file.read({offset, std::ssize(head)}).bytes(), hash);
  }
  return hash;
}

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

class CatalogReader {
 public:
  CatalogReader(ScopedSession& session, const Recogniser& recogniser) : session_(session), recogniser_(recogniser) {}

  Catalog read(const std::vector<FoundFile>& found, const OpenOptions& options, const Poll& poll) && {
    catalog_.files.resize(found.size());
    column_keys_.resize(found.size());
    const auto read_one = [&](size_t index) {
      at_place([&] { read_file(index, found[index]); }, found[index].status.path);
    };
    parallel_for(found.size(), available_cores(), read_one, poll);
    number_rows();
    match_files(options);
    return std::move(catalog_);
  }

 private:
  void read_file(size_t index, const FoundFile& found) {
    if (is_broken_link(found.status)) fail(ErrorKind::Io, "it is a link that leads nowhere");
    const std::shared_ptr<File> bytes = session_.open(found.status);
    const Buffer head = bytes->read({0, std::min(bytes->size(), kSampleBytes)});
    CatalogFile& file = catalog_.files[index];
    file.status = found.status;
    file.format = recogniser_.format_of(found.below_source, head.bytes());
    const std::unique_ptr<Shard> shard = file.format->open(*bytes, session_.pool());
    check_names(shard->schema().fields);
    file.rows = shard->count_rows();
    file.fingerprint = fingerprint_of(*bytes, head.bytes(), file.rows);
    file.partitions = unstored_partitions(found, shard->schema());
    column_keys_[index] = columns_.add(index, *shard, file.partitions);
  }

  void number_rows() {
    for (CatalogFile& file : catalog_.files) {
      file.first_row = catalog_.rows;
      if (__builtin_add_overflow(catalog_.rows, file.rows, &catalog_.rows)) {
        corrupt(file.status.path, ": it has impossibly many rows");
      }
      catalog_.fingerprint = hash_combine(catalog_.fingerprint, file.fingerprint);
    }
  }

  void match_files(const OpenOptions& options) {
    const std::set<std::string> text_keys = keys_with_text_values(catalog_.files);
    std::vector<FileColumns> distinct;
    std::vector<const DistinctColumns::Entry*> entries;
    for (size_t index = 0; index < catalog_.files.size(); ++index) {
      CatalogFile& file = catalog_.files[index];
      DistinctColumns::Entry& entry = columns_.at(column_keys_[index]);
      file.column_map = entry.file == index ? distinct.size() : catalog_.files[entry.file].column_map;
      if (entry.file != index) continue;
      entries.push_back(&entry);
      distinct.push_back({file.status.path, std::move(entry.stored)});
      for (const Partition& partition : file.partitions) {
        distinct.back().schema.fields.emplace_back(partition.key, text_keys.contains(partition.key) ? "u" : "i");
      }
    }

    MatchedColumns matched = match_columns(distinct, options.columns);
    catalog_.schema = std::move(matched.schema);
    catalog_.selection = std::move(matched.selection);
    catalog_.is_delegated.resize(catalog_.schema.fields.size());
    for (size_t map = 0; map < entries.size(); ++map) {
      for (size_t column = 0; column < catalog_.is_delegated.size(); ++column) {
        if (std::ranges::binary_search(entries[map]->delegated, matched.places[map][column])) {
          catalog_.is_delegated[column] = true;
        }
      }
      catalog_.column_maps.push_back({entries[map]->stored_hash, std::move(matched.places[map])});
    }
  }

  ScopedSession& session_;
  const Recogniser& recogniser_;
  Catalog catalog_;
  DistinctColumns columns_;
  /// For each file.
  std::vector<uint64_t> column_keys_;
};

}  // namespace

Catalog read_catalog(const std::vector<std::string>& sources, const OpenOptions& options,
                     std::shared_ptr<const Storage> storage, Formats formats, const Poll& poll) {
  const Recogniser recogniser(std::move(formats), options.format);
  ScopedSession session(*storage, IoMode::Pread, options.cache);
  const std::vector<FoundFile> found =
      Discovery{*storage, session, recogniser, options.split, poll}.find_files(sources);
  Catalog catalog = CatalogReader(session, recogniser).read(found, options, poll);
  catalog.storage = std::move(storage);
  catalog.cache = options.cache;
  return catalog;
}

}  // namespace headrace
