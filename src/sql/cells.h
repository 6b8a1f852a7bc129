#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sql/connection.h"

// The values of a result as text.
namespace calve::sql {

struct Cell {
  enum class Kind {
    null,
    number,      // Exact, and valid as JSON.
    not_finite,  // "NaN", "Infinity" or "-Infinity".
    text,
    json,  // A boolean or a nested value, on one line.
  };

  Kind kind = Kind::null;
  std::string text;
};

void append_json(std::string& out, const Cell& cell);
void append_json_string(std::string& out, std::string_view text);

// Reads the vectors of one type. Dates and timestamps are in RFC 3339, and in UTC. A blob is its ASCII
// text, with \xHH for backslashes and other bytes, as DuckDB reads it back.
class CellReader {
 public:
  // A type that has no text form here is `unsupported`.
  static Result<CellReader> make(duckdb_logical_type type);

  [[nodiscard]] Cell read(duckdb_vector vector, idx_t row) const;

 private:
  [[nodiscard]] Cell read_list(duckdb_vector elements, idx_t first, idx_t count) const;
  [[nodiscard]] Cell read_map(duckdb_vector entries, idx_t first, idx_t count) const;
  [[nodiscard]] Cell read_struct(duckdb_vector vector, idx_t row) const;

  duckdb_type type_ = DUCKDB_TYPE_INVALID;
  duckdb_type storage_ = DUCKDB_TYPE_INVALID;  // Of a decimal or an enum.
  idx_t size_ = 0;                             // A decimal's scale, or an array's length.
  bool is_json_ = false;
  std::vector<std::string> names_;  // A struct's fields, or an enum's values.
  std::vector<CellReader> children_;
};

}  // namespace calve::sql
