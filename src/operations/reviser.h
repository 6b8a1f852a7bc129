#pragma once

#include <functional>
#include <set>

#include "maintain/rewrite.h"

namespace calve::operations {

using Batch = std::shared_ptr<arrow::RecordBatch>;

// Reads some columns of a table's live rows, until `visit` says false.
Result<> scan_rows(const catalog::Table& table, std::vector<iceberg::Field> fields,
                   const std::function<Result<bool>(const Batch&)>& visit);

// The top-level columns of these names that the table has.
std::vector<iceberg::Field> columns_named(const iceberg::TableMetadata& table,
                                          const std::set<std::string>& names);

// Changes rows in place, file by file, beside ingestion and maintenance. It keeps no state but what the files
// themselves show, so an interrupted revision is simply begun again. Not thread-safe.
class Reviser {
 public:
  struct Revision {
    std::set<std::string> columns;  // The top-level ones that `edit` reads and changes.
    // Given rows with at least those columns. It returns the same batch if it has nothing to change, as it
    // must for what it has returned before.
    std::function<Result<Batch>(const Batch&)> edit;
    // Whether files that hold values of dropped columns are rewritten for that alone.
    bool purges = false;
    // Asked about each version of the table, to end the revision with an error.
    std::function<Result<>(const catalog::Table&)> check;
    // The rows that `edit` leaves out are erased: they are counted so, and must go even where a delete hides
    // them.
    bool erases = false;
  };

  // By a file's location, whether it needs changing.
  using Verdicts = std::map<std::string, bool>;

  // `verdicts` are those of an earlier reviser with the same revision, which spare it reading those files.
  Reviser(Revision revision, maintain::Environment environment, Verdicts verdicts = {})
      : revision_(std::move(revision)), environment_(environment), verdicts_(std::move(verdicts)) {}

  // Returns a version of the table, no older than this one, that has nothing left to change.
  Result<catalog::Table> run(catalog::Table table);
  // The files of this version that need changing.
  Result<maintain::LiveFiles> find_due(const catalog::Table& table);

  [[nodiscard]] const Verdicts& verdicts() const { return verdicts_; }
  [[nodiscard]] int64_t files_rewritten() const { return files_rewritten_; }
  [[nodiscard]] int64_t rows_left_out() const { return rows_left_out_; }

 private:
  Result<bool> is_due(maintain::LiveFile entry, table::ScanReader& reader);

  Revision revision_;
  maintain::Environment environment_;
  maintain::Inventory inventory_;
  Verdicts verdicts_;
  int64_t files_rewritten_ = 0;
  int64_t rows_left_out_ = 0;
};

}  // namespace calve::operations
