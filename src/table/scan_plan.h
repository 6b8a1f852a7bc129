#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <set>
#include "iceberg/data_file.h"
#include "table/predicate.h"
#include "table/version.h"

namespace roaring {
class Roaring64Map;
}

namespace calve::table {

struct FileTask {
  // To keep a plan small, the metrics are only those of the filter's columns.
  iceberg::DataFile file;
  int64_t data_sequence_number = 0;
  // The position and equality delete files that apply to it.
  std::vector<std::shared_ptr<const iceberg::DataFile>> deletes;
  // If set, the rows at other positions are passed over.
  std::shared_ptr<const roaring::Roaring64Map> only_rows{};
};

struct ScanPlan {
  std::vector<FileTask> tasks;  // Oldest data first.
  int64_t files_skipped = 0;    // Data files, those of skipped manifests included.
  int64_t manifests_skipped = 0;
};

// Fails with `unsupported` unless the file is plain Parquet, or a deletion vector.
Result<> check_readable(const iceberg::DataFile& file);

// The data files that may hold a row that matches `filter`, judged from manifests alone. A filter that
// does not suit the version's schema is `invalid`. A needed file that is not plain Parquet is
// `unsupported`.
Result<ScanPlan> plan_scan(const Version& version, const Predicate& filter = {},
                           const std::set<std::string>& manifests_left_out = {});

}  // namespace calve::table
