#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/scratch_file.h"
#include "table/position_deletes.h"
#include "table/scan_reader.h"
#include "table/witness.h"

namespace calve::maintain {

// Where a rewrite has put each row, kept on local disk, so that deletes which come meanwhile can follow it.
// Not thread-safe.
class RowTrail {
 public:
  // The rows with the labels that witness() needs.
  std::shared_ptr<arrow::RecordBatch> label(const iceberg::DataFile& input, const table::ScanBatch& read);
  // It must not outlive this.
  table::Witness witness();

  // From rows of the inputs to those of the outputs. Rows that were not written are left out.
  [[nodiscard]] Result<table::PositionsByFile> follow(const table::PositionsByFile& rows) const;

 private:
  Result<> flush();

  struct Stretch {
    std::string output;
    ScratchFile::Extent labels;
  };

  // A row's label is its position, plus the rows of all the inputs before its own.
  std::map<std::string, int64_t, std::less<>> first_labels_;
  int64_t label_count_ = 0;
  ScratchFile disk_;
  std::vector<Stretch> stretches_;
  // The latest, which for a small rewrite are all.
  std::vector<std::pair<std::string, std::vector<int64_t>>> held_;
  size_t held_labels_ = 0;
};

}  // namespace calve::maintain
