#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "headrace/base/error.h"
#include "headrace/column/builder.h"
#include "headrace/column/schema.h"

// The seam to formats that are records end to end, with no index: lines, TFRecords. The dataset layer reads and
// decompresses a file, and the format frames and decodes the bytes. Errors name the cause, and callers add the place.
namespace headrace {

/// A record that could not be decoded.
struct BadRecord {
  /// Among those that were given.
  size_t index = 0;
  Error error;
};

/// Works out a schema from the records that it is shown. For one thread at a time.
class SchemaLearner {
 public:
  virtual ~SchemaLearner() = default;
  /// Passes over bad records, which decoding reports.
  virtual void learn(std::span<const Bytes> records) = 0;
  /// Takes in what another learner of this format has seen, as if those records came after its own.
  virtual void merge(const SchemaLearner& later) = 0;
  /// A column with no value so far has the null type.
  virtual Schema schema() const = 0;
};

/// Decodes some columns. Thread-safe.
class RecordDecoder {
 public:
  virtual ~RecordDecoder() = default;
  /// Gives one array for each column, with a row for each record that is not added to `bad`.
  virtual std::vector<Array> decode(std::span<const Bytes> records, BufferPool& pool,
                                    std::vector<BadRecord>& bad) const = 0;
};

/// Bytes that are handed to it, records too, are followed by BufferPool::kSlack readable ones.
class RecordFormat {
 public:
  virtual ~RecordFormat() = default;

  /// Whether every line feed ends a record, so that reading may start anywhere and errors can name a line.
  virtual bool has_lines() const { return false; }
  /// Appends the whole records at the start of `bytes`, as stored, and returns how many bytes they and what lies
  /// between them take. With `is_end`, nothing follows, and a remainder is a record or an error. After an error,
  /// `records` holds those before it.
  virtual int64_t frame(Bytes bytes, bool is_end, std::vector<Bytes>& records) const = 0;

  virtual std::unique_ptr<SchemaLearner> start_learning() const = 0;
  /// With `is_every_column`, a value that none of the columns would hold is an error, so that nothing is lost unseen.
  virtual std::unique_ptr<RecordDecoder> make_decoder(const Schema& columns, bool is_every_column) const = 0;
};

}  // namespace headrace
