#pragma once

#include <set>
#include <string>

#include <arrow/type_fwd.h>

#include "files/source.h"

namespace calve::files {

// Turns Arrow's rows into Avro records of the same values.
struct ArrowRecords {
  // A type that Avro cannot hold is `invalid`.
  [[nodiscard]] Result<std::string> avro_schema(const std::shared_ptr<arrow::Schema>& schema) const;
  [[nodiscard]] Result<Records> encode(const arrow::RecordBatch& batch, int64_t first_place,
                                       const Options& options) const;

  // The columns that need their nanoseconds. The others count microseconds, which spares the table a column.
  std::set<int> columns_with_nanos;
};

}  // namespace calve::files
