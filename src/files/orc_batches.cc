#include <arrow/adapters/orc/adapter.h>
#include <arrow/api.h>
#include <orc/OrcFile.hh>

#include "files/batch_reader.h"

namespace calve::files {
namespace {

class OrcInput final : public orc::InputStream {
 public:
  explicit OrcInput(ArrowFile& file) : file_(file) {}

  [[nodiscard]] uint64_t getLength() const override { return *file_.GetSize(); }
  [[nodiscard]] uint64_t getNaturalReadSize() const override { return 128_KiB; }
  [[nodiscard]] const std::string& getName() const override { return name_; }
  void read(void* into, uint64_t length, uint64_t offset) override {
    const auto size = static_cast<int64_t>(length);
    if (file_.ReadAt(static_cast<int64_t>(offset), size, into).ValueOr(-1) != size)
      throw orc::ParseError("it ends too soon");
  }

 private:
  ArrowFile& file_;
  std::string name_ = "the file";
};

// Arrow reads ORC's timestamps as 64 bits of nanoseconds, and does not notice when they overflow.
Result<> check_timestamp_range(ArrowFile& file) {
  constexpr int64_t millis_max = INT64_MAX / 1'000'000;
  const auto statistics =
      orc::createReader(std::make_unique<OrcInput>(file), orc::ReaderOptions())->getStatistics();
  for (uint32_t column = 0; column < statistics->getNumberOfColumns(); ++column) {
    const auto* times =
        dynamic_cast<const orc::TimestampColumnStatistics*>(statistics->getColumnStatistics(column));
    if (times == nullptr || !times->hasMinimum() || !times->hasMaximum()) continue;
    if (times->getMinimum() <= -millis_max || times->getMaximum() >= millis_max) {
      return fail(ErrorKind::invalid,
                  "it has timestamps outside the years 1678 to 2261, which cannot be read from ORC; write it "
                  "as Parquet");
    }
  }
  return {};
}

class OrcBatches final : public BatchReader {
 public:
  using Reader = arrow::adapters::orc::ORCFileReader;

  OrcBatches(std::shared_ptr<ArrowFile> file, std::unique_ptr<Reader> reader,
             std::shared_ptr<arrow::Schema> schema)
      : file_(std::move(file)), reader_(std::move(reader)), schema_(std::move(schema)) {}

  [[nodiscard]] std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  [[nodiscard]] int64_t rows() const override { return reader_->NumberOfRows(); }
  void select(int column) override { selected_ = {schema_->field(column)->name()}; }

  // A reader keeps its size of batch, so the first one serves only to measure the rows, and the second passes
  // over them.
  Result<std::shared_ptr<arrow::RecordBatch>> next(int64_t rows_wanted) override {
    if (readers_made_ < 2 && rows_wanted != batch_rows_) {
      ++readers_made_;
      batch_rows_ = rows_wanted;
      batches_ = CALVE_TRY(file_->check(reader_->GetRecordBatchReader(rows_wanted, selected_)));
      rows_to_skip_ = rows_given_;
    }
    while (const auto batch = CALVE_TRY(file_->check(batches_->Next()))) {
      const int64_t skipped = std::min(rows_to_skip_, batch->num_rows());
      rows_to_skip_ -= skipped;
      rows_given_ += batch->num_rows() - skipped;
      if (skipped < batch->num_rows()) return batch->Slice(skipped);
    }
    return nullptr;
  }

 private:
  std::shared_ptr<ArrowFile> file_;
  std::unique_ptr<Reader> reader_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<std::string> selected_;  // None is all.
  std::shared_ptr<arrow::RecordBatchReader> batches_;
  int readers_made_ = 0;
  int64_t batch_rows_ = 0;
  int64_t rows_given_ = 0;
  int64_t rows_to_skip_ = 0;
};

}  // namespace

Result<std::unique_ptr<BatchReader>> open_orc(const std::shared_ptr<ArrowFile>& file) {
  auto reader = CALVE_TRY(file->check(OrcBatches::Reader::Open(file, arrow::default_memory_pool())));
  auto schema = CALVE_TRY(file->check(reader->ReadSchema()));
  CALVE_TRY(check_timestamp_range(*file));
  return std::make_unique<OrcBatches>(file, std::move(reader), std::move(schema));
}

}  // namespace calve::files
