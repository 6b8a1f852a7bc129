#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "table/parquet_reader.h"
#include "table/scan_plan.h"

namespace calve::table {

// What one delete file says.
struct DeleteSet;

// The deletes that apply to one data file.
class RowDeletes {
 public:
  // What equality deletes compare. They are read whether or not the scan asks for them.
  [[nodiscard]] const std::vector<iceberg::Field>& key_fields() const { return key_fields_; }

  // Null if no row is ruled out by its position.
  [[nodiscard]] const std::shared_ptr<const roaring::Roaring64Map>& wanted_positions() const {
    return wanted_;
  }

  // The indexes of the rows that are not deleted. The slice's last columns are the key fields.
  [[nodiscard]] Result<std::vector<int64_t>> live_rows(const FileSlice& slice) const;

 private:
  friend class DeleteLoader;

  // The sets that compare the same columns.
  struct Group {
    int first_key_field = 0;
    std::vector<std::shared_ptr<const DeleteSet>> sets;
  };

  std::shared_ptr<const roaring::Roaring64Map> wanted_;  // Null: any position.
  std::map<std::vector<iceberg::FieldId>, Group> by_equality_;
  std::vector<iceberg::Field> key_fields_;
};

// Reads delete files for one scan, and keeps the latest, since each may apply to many data files.
// Thread-safe.
class DeleteLoader {
 public:
  // About `bytes_max` of deletes are held at a time. `bytes_read` must outlive this.
  DeleteLoader(catalog::Table table, size_t bytes_max, std::atomic<int64_t>& bytes_read)
      : table_(std::move(table)), bytes_max_(bytes_max), bytes_read_(bytes_read) {}

  Result<RowDeletes> load(const FileTask& task, const Fallbacks& fallbacks);

 private:
  Result<std::shared_ptr<const DeleteSet>> load(const iceberg::DataFile& file);

  Result<std::unique_ptr<ParquetReader>> open(const iceberg::DataFile& file);
  Result<roaring::Roaring64Map> find_positions(const FileTask& task, const Fallbacks& fallbacks);

  catalog::Table table_;
  size_t bytes_max_;
  std::atomic<int64_t>& bytes_read_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const DeleteSet>> cache_;  // By identity.
  std::deque<std::string> cache_order_;
  size_t cache_bytes_ = 0;
};

}  // namespace calve::table
