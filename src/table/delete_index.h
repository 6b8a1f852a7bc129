#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "iceberg/data_file.h"
#include "iceberg/partition_spec.h"

namespace calve::table {

// The columns of a position delete file.
constexpr iceberg::FieldId deleted_file_path_id{2147483546};
constexpr iceberg::FieldId deleted_position_id{2147483545};

// The same for two files if they are in one partition of one spec.
std::string partition_key(const iceberg::DataFile& file);

inline bool is_by_position(const iceberg::DataFile& file) {
  return file.content == iceberg::FileContent::position_deletes;
}
inline bool is_by_equality(const iceberg::DataFile& file) {
  return file.content == iceberg::FileContent::equality_deletes;
}

// The one data file that position deletes are about, if their manifest says so.
std::optional<std::string_view> sole_target(const iceberg::DataFile& deletes);

// Finds the delete files that apply to a data file, by the specification's rules.
class DeleteIndex {
 public:
  using DeleteFiles = std::vector<std::shared_ptr<const iceberg::DataFile>>;

  void add(iceberg::DataFile file, int64_t data_sequence_number, const iceberg::PartitionSpec& spec);
  [[nodiscard]] DeleteFiles find(const iceberg::DataFile& data, int64_t data_sequence_number) const;

 private:
  // By the highest sequence number of the data that each file applies to.
  using Candidates = std::multimap<int64_t, std::shared_ptr<const iceberg::DataFile>>;

  Candidates global_;
  std::unordered_map<std::string, Candidates> by_partition_;
  std::unordered_map<std::string, Candidates> by_data_location_;
};

}  // namespace calve::table
