#include <algorithm>

#include <arrow/api.h>
#include <parquet/arrow/reader.h>
#include <parquet/file_reader.h>
#include <parquet/properties.h>

#include "files/batch_reader.h"

namespace calve::files {
namespace {

// Reads column by column, since Parquet's own batch reader has one size of batch for the whole file.
class ParquetBatches final : public BatchReader {
 public:
  ParquetBatches(std::shared_ptr<ArrowFile> file, std::unique_ptr<parquet::arrow::FileReader> reader,
                 std::shared_ptr<arrow::Schema> schema)
      : file_(std::move(file)),
        reader_(std::move(reader)),
        schema_(std::move(schema)),
        selected_(schema_),
        rows_left_(rows()) {}

  [[nodiscard]] std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  [[nodiscard]] int64_t rows() const override { return reader_->parquet_reader()->metadata()->num_rows(); }

  void select(int column) override {
    first_column_ = column;
    selected_ = arrow::schema({schema_->field(column)});
  }

  Result<std::shared_ptr<arrow::RecordBatch>> next(int64_t rows_wanted) override {
    while (std::ssize(columns_) < selected_->num_fields()) {
      const int index = first_column_ + static_cast<int>(columns_.size());
      CALVE_TRY(file_->check(reader_->GetColumn(index, &columns_.emplace_back())));
    }
    while (true) {
      // A batch is cut again where a dictionary changes.
      auto batch = slices_ ? CALVE_TRY(file_->check(slices_->Next())) : nullptr;
      if (batch != nullptr || rows_left_ <= 0 || columns_.empty()) return batch;
      const int64_t count = std::min(rows_wanted, rows_left_);
      arrow::ChunkedArrayVector arrays;
      for (const auto& column : columns_)
        CALVE_TRY(file_->check(column->NextBatch(count, &arrays.emplace_back())));
      const auto table = arrow::Table::Make(selected_, std::move(arrays), count);
      CALVE_TRY(file_->check(table->Validate()));
      slices_ = std::make_unique<arrow::TableBatchReader>(table);
      rows_left_ -= count;
    }
  }

 private:
  std::shared_ptr<ArrowFile> file_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<arrow::Schema> selected_;
  int first_column_ = 0;
  int64_t rows_left_;
  std::vector<std::unique_ptr<parquet::arrow::ColumnReader>> columns_;
  std::unique_ptr<arrow::TableBatchReader> slices_;
};

}  // namespace

Result<std::unique_ptr<BatchReader>> open_parquet(const std::shared_ptr<ArrowFile>& file,
                                                  arrow::TimeUnit::type int96_unit, const Options& options) {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  const auto metadata = parquet::ParquetFileReader::Open(file, properties)->metadata();
  // Each column is read through a buffer of its own, and not a row group at a time.
  properties.enable_buffered_stream();
  properties.set_buffer_size(static_cast<int64_t>(
      std::clamp(options.memory_bytes / 4 / (metadata->num_columns() + 1), 4_KiB, 1_MiB)));

  parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
  arrow_properties.set_pre_buffer(false);
  arrow_properties.set_arrow_extensions_enabled(true);
  arrow_properties.set_coerce_int96_timestamp_unit(int96_unit);
  parquet::arrow::FileReaderBuilder builder;
  CALVE_TRY(file->check(builder.Open(file, properties, metadata)));
  auto reader = CALVE_TRY(file->check(builder.properties(arrow_properties)->Build()));
  std::shared_ptr<arrow::Schema> schema;
  CALVE_TRY(file->check(reader->GetSchema(&schema)));
  return std::make_unique<ParquetBatches>(file, std::move(reader), std::move(schema));
}

}  // namespace calve::files
