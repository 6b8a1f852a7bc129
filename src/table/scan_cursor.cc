#include "table/scan_cursor.h"

namespace calve::table {

Result<std::unique_ptr<ScanCursor>> ScanCursor::open(const Version& version,
                                                     std::vector<iceberg::Field> fields,
                                                     const Predicate& filter) {
  return std::make_unique<ScanCursor>(CALVE_TRY(plan_scan(version, filter)), version, std::move(fields),
                                      filter);
}

Result<std::optional<ScanBatch>> ScanCursor::next() {
  while (true) {
    if (rows_) {
      if (std::optional<ScanBatch> batch = CALVE_TRY(rows_->next())) return batch;
      rows_.reset();
    }
    if (opened_ == plan_.tasks.size()) return std::nullopt;
    rows_.emplace(CALVE_TRY(reader_.open(plan_.tasks[opened_++])));
  }
}

}  // namespace calve::table
