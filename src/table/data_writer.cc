#include "table/data_writer.h"

#include <algorithm>
#include <map>

#include <arrow/api.h>

#include "table/new_file.h"
#include "table/partitioner.h"

namespace calve::table {
namespace {

size_t description_bytes(const iceberg::DataFile& file) {
  size_t bytes = sizeof file + file.location.size() + (file.partition.size() * sizeof(iceberg::Value)) +
                 (file.split_offsets.size() * sizeof(int64_t)) +
                 (file.metrics.capacity() * sizeof(iceberg::ColumnMetrics));
  for (const auto& metrics : file.metrics) {
    if (metrics.lower_bound) bytes += 2 * metrics.lower_bound->size();
  }
  return bytes;
}

}  // namespace

class DataWriter::Files {
 public:
  static Result<std::unique_ptr<Files>> make(catalog::Table table, int32_t spec_id, const Clock& clock,
                                             Random& random, Extras extras) {
    const iceberg::TableMetadata& metadata = *table.metadata;
    const iceberg::PartitionSpec* spec = metadata.find_spec(spec_id);
    if (spec == nullptr) return fail(ErrorKind::invalid, "{} has no partition spec {}", table.name, spec_id);
    auto partitioner = CALVE_TRY(Partitioner::make(metadata.schema(), *spec));
    extras.fields.insert(extras.fields.begin(), metadata.schema().fields.begin(),
                         metadata.schema().fields.end());
    auto settings = CALVE_TRY(WriteSettings::of(metadata, *spec, extras.fields));
    return std::make_unique<Files>(std::move(table), spec_id, std::move(partitioner), std::move(settings),
                                   std::move(extras.witness), clock, random);
  }

  Files(catalog::Table table, int32_t spec_id, Partitioner partitioner, WriteSettings settings,
        Witness witness, const Clock& clock, Random& random)
      : table_(std::move(table)),
        spec_id_(spec_id),
        partitioner_(std::move(partitioner)),
        settings_(std::move(settings)),
        witness_(std::move(witness)),
        clock_(clock),
        random_(random) {}

  Result<> write(std::span<const std::shared_ptr<arrow::RecordBatch>> batches) {
    for (const auto& batch : batches) {
      if (!(witness_ ? without_labels(*batch) : batch)->schema()->Equals(*settings_.arrow_schema)) {
        return fail(ErrorKind::invalid, "{}: the rows to write do not have the table's schema", table_.name);
      }
    }
    ++writes_;
    auto partitions = CALVE_TRY(partitioner_.split(batches));
    // Files that are already open go first, so that none is closed to make room just before its turn.
    std::ranges::stable_partition(partitions, [&](const auto& rows) { return open_.contains(rows.key); });
    for (PartitionRows& rows : partitions) {
      auto entry = open_.find(rows.key);
      if (entry == open_.end()) entry = CALVE_TRY(open(rows));
      OpenFile& file = entry->second;
      file.latest_write = writes_;
      CALVE_TRY(file.writer->write_row_group(CALVE_TRY(show(witness_, file.description, rows.batches()))));
      if (file.writer->size_bytes() >= settings_.file_bytes_target) CALVE_TRY(finish(entry));
    }
    return {};
  }

  Result<std::vector<iceberg::DataFile>> close() {
    while (!open_.empty()) CALVE_TRY(finish(open_.begin()));
    finished_bytes_ = 0;
    return std::exchange(finished_, {});
  }

  [[nodiscard]] size_t memory_bytes() const {
    size_t bytes = finished_bytes_;
    for (const auto& [key, file] : open_) bytes += file.writer->memory_bytes();
    return bytes;
  }

 private:
  struct OpenFile : NewFile {
    int64_t latest_write = 0;
  };
  using OpenFiles = std::map<std::string, OpenFile>;  // By partition key.

  Result<OpenFiles::iterator> open(PartitionRows& rows) {
    if (open_.size() == open_files_max) {
      // Closing the stalest, and of those the smallest, leaves the busy partitions their files.
      CALVE_TRY(finish(std::ranges::min_element(open_, {}, [](const auto& entry) {
        return std::pair(entry.second.latest_write, entry.second.writer->size_bytes());
      })));
    }
    OpenFile file{CALVE_TRY(
        NewFile::begin(table_, settings_, spec_id_, std::move(rows.values), clock_.now(), random_))};
    return open_.emplace(std::move(rows.key), std::move(file)).first;
  }

  Result<> finish(OpenFiles::iterator entry) {
    OpenFile& file = entry->second;
    CALVE_TRY(file.writer->close(file.description));
    finished_bytes_ += description_bytes(finished_.emplace_back(std::move(file.description)));
    open_.erase(entry);
    return {};
  }

  catalog::Table table_;
  int32_t spec_id_;
  Partitioner partitioner_;
  WriteSettings settings_;
  Witness witness_;
  const Clock& clock_;
  Random& random_;
  int64_t writes_ = 0;
  OpenFiles open_;
  std::vector<iceberg::DataFile> finished_;
  size_t finished_bytes_ = 0;
};

DataWriter::DataWriter(catalog::Table table, int32_t spec_id, const Clock& clock, Random& random,
                       Extras extras)
    : files_(Files::make(std::move(table), spec_id, clock, random, std::move(extras))) {}

DataWriter::~DataWriter() = default;

Result<> DataWriter::write(std::span<const std::shared_ptr<arrow::RecordBatch>> batches) {
  if (!files_) return std::unexpected(files_.error());
  return (*files_)->write(batches);
}

Result<std::vector<iceberg::DataFile>> DataWriter::close() {
  if (!files_) return std::unexpected(files_.error());
  return (*files_)->close();
}

size_t DataWriter::memory_bytes() const { return files_ ? (*files_)->memory_bytes() : 0; }

}  // namespace calve::table
