#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "decode/reject.h"

namespace calve::decode {

// PostgreSQL moves a row's largest values out until it has about 2,000 bytes, and updates then leave them
// out.
constexpr size_t large_value_bytes_min = 500;

enum class Operation : uint8_t {
  upsert,
  erase,      // Debezium's delete.
  tombstone,  // A null value.
  truncate,
  former,  // No record of its own: what the row of the update before it was.
};

struct ChangeKind {
  Operation operation = Operation::upsert;
  bool has_image = true;  // Otherwise the row is null.
  bool changes_key = false;
};

// What matters of one of Debezium's envelopes. A view whose data() is null stands for null, or for a part
// that is absent.
struct ChangeEvent {
  // The members of `source` that say when and where in its log the database made the change.
  enum class Fact {
    ts_ms,
    lsn,
    sequence,
    server_id,
    gtid,
    file,
    pos,
    row,
    commit_lsn,
    change_lsn,
    commit_scn
  };
  static constexpr auto fact_names =
      std::to_array<std::string_view>({"ts_ms", "lsn", "sequence", "server_id", "gtid", "file", "pos", "row",
                                       "commit_lsn", "change_lsn", "commit_scn"});
  struct Value {
    std::optional<int64_t> number;
    std::string_view text;
  };

  // Into `facts`; their count for any other name.
  static size_t fact_index(std::string_view name) {
    return std::ranges::find(fact_names, name) - fact_names.begin();
  }
  const Value& operator[](Fact fact) const { return facts.at(std::to_underlying(fact)); }

  std::string_view op;
  // Each is a row in the record's own format, and padded as the record is.
  std::string_view before;
  std::string_view after;
  std::array<Value, fact_names.size()> facts;
};

// Takes envelopes of one schema apart. Not thread-safe.
class EventReader {
 public:
  virtual ~EventReader() = default;
  // `event` is fresh, and its views last until the next call. Says what is wrong with bytes that cannot be
  // read.
  virtual std::optional<Reject> read(std::string_view payload, ChangeEvent& event) = 0;
  // Whether the images lack the zero that must follow JSON.
  [[nodiscard]] virtual bool gives_json() const { return false; }
};

std::unique_ptr<EventReader> read_json_events();

}  // namespace calve::decode
