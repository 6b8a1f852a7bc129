#include "maintain/output.h"

#include <arrow/api.h>

#include "base/ranges.h"
#include "base/text.h"
#include "base/units.h"
#include "maintain/sorter.h"
#include "table/new_file.h"
#include "table/partitioner.h"

namespace calve::maintain {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;

// Takes rows that come partition by partition.
class FileOutput final : public Output {
 public:
  FileOutput(catalog::Table table, Layout layout, table::WriteSettings settings,
             table::Partitioner partitioner, Environment environment, std::vector<iceberg::DataFile>& files)
      : table_(std::move(table)),
        layout_(std::move(layout)),
        settings_(std::move(settings)),
        partitioner_(std::move(partitioner)),
        environment_(environment),
        files_(files) {}

  Result<> write(const Batch& rows) override {
    if (layout_.partition) return add(rows);
    for (table::PartitionRows& part : CALVE_TRY(partitioner_.split({&rows, 1}))) {
      if (part.key != partition_key_) CALVE_TRY(close());
      partition_key_ = part.key;
      partition_ = std::move(part.values);
      for (const Batch& slice : part.batches()) CALVE_TRY(add(slice));
    }
    return {};
  }

  Result<> close() override {
    CALVE_TRY(encode());
    return file_ ? finish_file() : Result<>();
  }

 private:
  // A file's first rows decide its encodings, so they are gathered until they are a fair sample.
  Result<> add(const Batch& rows) {
    if (rows->num_rows() == 0) return {};
    waiting_bytes_ += table::memory_bytes_of(*waiting_.emplace_back(rows));
    const size_t sample_bytes =
        std::min({8_MiB, environment_.memory_bytes / 4, static_cast<size_t>(layout_.file_bytes)});
    return file_ || waiting_bytes_ >= sample_bytes ? encode() : Result<>();
  }

  Result<> encode() {
    if (waiting_.empty()) return {};
    if (!file_) {
      file_ = CALVE_TRY(table::NewFile::begin(table_, settings_, layout_.spec_id,
                                              layout_.partition.value_or(partition_),
                                              environment_.clock.now(), environment_.random));
    }
    const size_t row_group_bytes =
        std::min({environment_.memory_bytes, 128_MiB, static_cast<size_t>(layout_.file_bytes) / 4});
    waiting_bytes_ = 0;
    CALVE_TRY(file_->writer->append(
        CALVE_TRY(table::show(layout_.witness, file_->description, std::exchange(waiting_, {}))),
        row_group_bytes));
    return file_->writer->size_bytes() >= layout_.file_bytes ? finish_file() : Result<>();
  }

  Result<> finish_file() {
    CALVE_TRY(file_->writer->close(file_->description));
    if (const int32_t order = table_.metadata->sort_order().id; order != 0)
      file_->description.sort_order_id = order;
    files_.push_back(std::move(file_->description));
    file_.reset();
    return {};
  }

  catalog::Table table_;
  Layout layout_;
  table::WriteSettings settings_;
  table::Partitioner partitioner_;
  Environment environment_;
  std::vector<iceberg::DataFile>& files_;

  std::string partition_key_;
  std::vector<iceberg::Value> partition_;
  table::Batches waiting_;
  size_t waiting_bytes_ = 0;
  std::optional<table::NewFile> file_;
};

class SortedOutput final : public Output {
 public:
  SortedOutput(Sorter sorter, std::unique_ptr<Output> next)
      : sorter_(std::move(sorter)), next_(std::move(next)) {}

  Result<> write(const Batch& rows) override { return sorter_.add(rows); }
  Result<> close() override {
    CALVE_TRY(sorter_.finish([&](const Batch& rows) { return next_->write(rows); }));
    return next_->close();
  }

 private:
  Sorter sorter_;
  std::unique_ptr<Output> next_;
};

}  // namespace

Result<std::unique_ptr<Output>> Output::make(const catalog::Table& table, Layout layout,
                                             Environment environment, const std::stop_token& stop,
                                             std::vector<iceberg::DataFile>& files) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  if (const auto format = metadata.properties.find("write.format.default");
      format != metadata.properties.end() && fold_case(format->second) != "parquet") {
    return fail(ErrorKind::unsupported, "its write.format.default is {}, and Calve writes only Parquet",
                excerpt(format->second));
  }
  const iceberg::PartitionSpec& spec = *metadata.find_spec(layout.spec_id);
  std::vector<iceberg::SortField> order;
  table::Partitioner partitioner;
  if (!layout.partition) {
    partitioner = CALVE_TRY(table::Partitioner::make(metadata.schema(), spec));
    for (const iceberg::PartitionField& field : spec.fields)
      order.push_back({field.source_id, field.transform});
  }
  std::ranges::copy(metadata.sort_order().fields, std::back_inserter(order));

  const size_t memory_bytes = environment.memory_bytes;
  environment.memory_bytes /= order.empty() ? 2 : 3;
  std::vector<iceberg::Field> fields = metadata.schema().fields;
  add_all(fields, layout.extra_fields);
  auto output = std::make_unique<FileOutput>(table, std::move(layout),
                                             CALVE_TRY(table::WriteSettings::of(metadata, spec, fields)),
                                             std::move(partitioner), environment, files);
  if (order.empty()) return output;
  Sorter sorter(CALVE_TRY(SortKeys::make(metadata.schema(), order)), memory_bytes, stop);
  return std::make_unique<SortedOutput>(std::move(sorter), std::move(output));
}

}  // namespace calve::maintain
