#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "iceberg/data_file.h"
#include "iceberg/table_metadata.h"

// Counts that commit with a table's rows, and how the last hour differs from those before it. docs/formats.md
// describes the stored form.
namespace calve::refine {

constexpr std::string_view quality_property = "calve.quality";

using Counts = std::map<std::string, int64_t>;

// What some commits have brought.
struct Sample {
  Sample& operator+=(const Sample& more);
  bool operator==(const Sample&) const = default;

  int64_t records = 0;
  int64_t rows = 0;
  int64_t misfits = 0;  // Values of another type than their column's.
  Counts present;       // By column, the rows that have a value.
};

struct Alert {
  std::string kind;  // "null_rate", "type" or "volume".
  std::string column;
  std::string message;
};

struct Quality {
  // Ends the hours that have passed.
  void advance_to(Instant now);
  [[nodiscard]] std::vector<Alert> alerts() const;
  // By column, the rows that have had no value.
  [[nodiscard]] Counts missing() const;

  Counts failures;  // By expectation.
  Sample total;
  Instant hour{};  // The start of `current`.
  Sample current;
  Sample last;                   // The hour before.
  Sample usual;                  // Earlier ones, each weighing less than the next.
  std::vector<int64_t> volumes;  // The records of each past hour, oldest first, for a day at most.
};

std::string to_json(const Quality& quality);
// Nothing if the table is not watched.
Result<std::optional<Quality>> read_quality(const iceberg::TableMetadata& table);

// From the files' metrics alone. `siblings` are the columns that hold misfits.
Sample sample_of(const iceberg::Schema& schema, std::span<const iceberg::DataFile> files,
                 std::span<const std::string> siblings);

}  // namespace calve::refine
