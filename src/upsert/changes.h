#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/byte_strings.h"
#include "decode/change_event.h"
#include "decode/source_position.h"
#include "upsert/placeholders.h"
#include "upsert/row_keys.h"

namespace calve::upsert {

// What one row asks of a keyed table.
struct Change {
  enum class Act : uint8_t {
    none,
    put,
    erase,      // By Debezium's delete, a delete marker, or a transform's filter.
    tombstone,  // By a null value.
    truncate,
  };
  Act act = Act::none;
  bool is_record = true;      // Otherwise it follows from the one before, and is not counted.
  bool lacks_values = false;  // It has placeholders.
  bool is_marked = false;     // A delete that is a whole row.
  bool changes_key = false;
  bool has_large_value = false;  // Only a retry needs it.
};

// Decoded rows with all that can be worked out about them without the index. Immutable.
struct Changes {
  [[nodiscard]] size_t memory_bytes() const {
    return entries.capacity() * sizeof(Change) + keys.memory_bytes() + orders.memory_bytes() +
           places.memory_bytes();
  }

  std::shared_ptr<arrow::RecordBatch> rows;
  std::vector<Change> entries;  // For the first rows; any others are left out.
  ByteStrings keys;
  ByteStrings orders;
  ByteStrings places;  // For deletes, and wherever else they are needed.
};

// A change may come again as a retried dead letter, long after those that followed it.
enum class Purpose { stream, retry };

// Makes changes of rows under one version of a table. Immutable.
class ChangeReader {
 public:
  static Result<ChangeReader> of(const iceberg::Schema& schema, const Options& options, Purpose purpose);

  // `kinds` and `positions` are those of shape::Decoded, and may be empty. A row that cannot be a change gets
  // a reject, by its index.
  [[nodiscard]] Changes read(std::shared_ptr<arrow::RecordBatch> rows,
                             std::span<const decode::ChangeKind> kinds, ByteStrings positions, Instant now,
                             std::vector<decode::Reject>& rejects) const;

 private:
  ChangeReader(RowKeys keys, const Options& options, Purpose purpose)
      : keys_(std::move(keys)),
        options_(options),
        purpose_(purpose),
        placeholders_(options.unavailable_value) {}

  std::optional<decode::Reject> read_key(const RowKeys::Reader& reader, int64_t row, bool has_image,
                                         Changes& changes) const;
  void find_placeholders(Changes& changes) const;
  void set_deletion_times(const RowKeys::Reader& reader, Instant now, Changes& changes) const;

  RowKeys keys_;
  Options options_;
  Purpose purpose_;
  Placeholders placeholders_;

  std::vector<int> value_columns_;
};

// `_cdc`, from bytes that SourcePosition::parse() takes. It is null where there are none.
std::shared_ptr<arrow::ArrayData> build_cdc_column(
    const arrow::Field& field, int64_t rows, const std::function<std::string_view(int64_t row)>& position_of);

}  // namespace calve::upsert
