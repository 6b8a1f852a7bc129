#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "table/columns.h"
#include "upsert/options.h"

namespace calve::upsert {

// Where in Kafka a row or a tombstone came from.
struct Place {
  // From the bytes of append_to(), which the result points into.
  static std::optional<Place> parse(std::string_view bytes);
  void append_to(std::string& bytes) const;

  int64_t timestamp_us = 0;
  int64_t offset = 0;
  int64_t partition = 0;
  std::string_view topic;
};

// A column of one value a row that a user has named.
struct NamedColumn {
  // Nothing if there is no such column yet. One in a list or a map, or that is not primitive, is `invalid`.
  // `setting` is for the message.
  static Result<std::optional<NamedColumn>> find(const iceberg::Schema& schema, const std::string& name,
                                                 std::string_view setting);

  iceberg::Field field;
  table::ColumnPath path;
};

// Of the columns that take the values which a column of one plain type cannot hold, or another spelling of
// its name.
constexpr std::array sibling_suffixes{"__boolean", "__int",    "__long", "__double",
                                      "__decimal", "__string", "__json", "__2"};

// A stored order that begins with text, as it would be made now. Tombstones may have times as records spelt
// them.
std::string with_time_in_utc(std::string_view order);

// Reads from rows what the index keeps of them, whether they are fresh from Kafka or from the table's files:
//
// - the key;
// - the order, which for `order_by` compares as bytes, for Debezium is a decode::SourcePosition, and for
//   `dedupe` is the Kafka timestamp in 8 bytes;
// - the Place.
//
// Immutable.
class RowKeys {
 public:
  // For batches with these columns.
  static Result<RowKeys> of(std::vector<iceberg::Field> fields, const Options& options);
  // Those of a table's columns that it reads.
  static Result<std::vector<iceberg::Field>> columns_needed(const iceberg::Schema& schema,
                                                            const Options& options, bool with_places);

  // The same for one batch. Where an append is false, it may have left some bytes.
  class Reader {
   public:
    bool append_key(int64_t row, std::string& key) const;
    // For a row that lacks the key's columns.
    bool append_key_from_kafka(int64_t row, std::string& key) const;
    bool append_order(int64_t row, std::string& order) const;
    // Whether it lacks an order only because a value is of another type than its column.
    [[nodiscard]] bool has_stray_order(int64_t row) const;
    [[nodiscard]] bool is_marked(int64_t row) const;
    // Whether it is soft-deleted by a record that may have had no order of its own.
    [[nodiscard]] bool inherits_order(int64_t row) const;
    // Nothing for a row that did not come from Kafka.
    [[nodiscard]] std::optional<Place> place(int64_t row) const;

    // These two say why an append was false.
    [[nodiscard]] std::string describe_missing_key(int64_t row) const;
    [[nodiscard]] std::string describe_missing_order(int64_t row) const;

   private:
    friend class RowKeys;
    using Column = std::shared_ptr<arrow::Array>;  // Null if the batch lacks it.

    bool append_kafka_key(int64_t row, std::string& key) const;
    bool append_key_part(size_t part, int64_t row, std::string& key) const;
    [[nodiscard]] std::string describe_null(std::span<const Column> columns,
                                            std::span<const std::string> names, int64_t row) const;

    const RowKeys* keys_ = nullptr;
    std::vector<Column> key_;
    std::vector<Column> key_in_kafka_;
    std::vector<Column> order_;
    std::vector<Column> key_nanos_;
    std::vector<Column> kafka_nanos_;
    std::vector<Column> order_nanos_;
    std::vector<Column> order_siblings_;
    Column decoded_key_;
    Column raw_key_;
    std::vector<Column> place_;
    std::vector<Column> cdc_;
    std::vector<Column> markers_;
    Column deleted_at_;
  };
  // This and the batch must outlive the result.
  [[nodiscard]] Result<Reader> read(const arrow::RecordBatch& batch) const;

 private:
  using Columns = std::vector<std::optional<NamedColumn>>;

  Options options_;
  iceberg::Schema schema_;
  Columns key_;
  Columns key_in_kafka_;
  Columns order_;
  // For each of those three, what a time has past its last microsecond.
  Columns key_nanos_;
  Columns kafka_nanos_;
  Columns order_nanos_;
  Columns order_siblings_;
  std::optional<NamedColumn> decoded_key_;
  std::vector<int> primary_key_;  // Those of its fields that must not be null.
  Columns raw_key_;
  Columns place_;
  Columns cdc_;
  Columns markers_;  // The column of `delete_when`, and its siblings.
  std::optional<NamedColumn> deleted_at_;
};

}  // namespace calve::upsert
