#include "table/parquet_writer.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_writer.h>

#include "base/units.h"
#include "table/arrow_result.h"
#include "table/dictionary_choice.h"

namespace calve::table {

// There is no page index that small pages would serve, and large ones compress faster.
constexpr size_t page_bytes_max = 1_MiB;

// Gathers Parquet's many small writes. It never fails towards Parquet, which would flatten the store's
// error to text and throw it: it keeps the error for status(), and drops what follows.
class ParquetWriter::Sink final : public arrow::io::OutputStream {
 public:
  explicit Sink(std::unique_ptr<storage::ObjectWriter> object) : object_(std::move(object)) {}

  [[nodiscard]] const Result<>& status() const { return status_; }
  [[nodiscard]] int64_t size_bytes() const { return size_bytes_; }
  [[nodiscard]] size_t memory_bytes() const {
    return buffer_.capacity() + (object_ ? object_->memory_bytes() : 0);
  }

  Result<> finish() {
    flush();
    CALVE_TRY(status_);
    return object_->close();
  }
  void abandon() { object_.reset(); }

  arrow::Status Write(const void* data, int64_t length) override {
    const std::string_view bytes(static_cast<const char*>(data), length);
    size_bytes_ += length;
    if (buffer_.size() + bytes.size() > buffer_bytes_max) flush();
    if (bytes.size() > buffer_bytes_max) {
      send(bytes);
    } else {
      buffer_ += bytes;
    }
    return arrow::Status::OK();
  }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return size_bytes_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }

 private:
  static constexpr size_t buffer_bytes_max = 64_KiB;

  void send(std::string_view bytes) {
    if (status_ && object_ && !bytes.empty()) status_ = object_->append(bytes);
  }
  void flush() {
    send(buffer_);
    buffer_.clear();
  }

  std::unique_ptr<storage::ObjectWriter> object_;
  std::string buffer_;
  int64_t size_bytes_ = 0;
  Result<> status_;
};

ParquetWriter::ParquetWriter(const WriteSettings& settings, std::unique_ptr<storage::ObjectWriter> object)
    : settings_(settings),
      metrics_(settings),
      sink_(std::make_shared<Sink>(std::move(object))),
      pool_(std::make_unique<arrow::ProxyMemoryPool>(arrow::default_memory_pool())) {}

// Parquet's own destructor would go on to write a footer.
ParquetWriter::~ParquetWriter() { sink_->abandon(); }

Result<> ParquetWriter::start(const Batches& first_rows, size_t page_bytes) {
  // Until its page ends, each row takes two bytes for its level, even if it is null.
  const auto rows_per_page_max = static_cast<int64_t>(page_bytes / 2);
  constexpr int64_t values_per_call = 4096;
  // Version 1 pages with plain and dictionary encodings are what every engine's fast path reads.
  parquet::WriterProperties::Builder properties;
  properties.data_page_version(parquet::ParquetDataPageVersion::V1)
      ->memory_pool(pool_.get())
      ->compression(settings_.codec)
      ->disable_dictionary()
      ->data_pagesize(static_cast<int64_t>(page_bytes))
      ->dictionary_pagesize_limit(static_cast<int64_t>(std::min(page_bytes, 512_KiB)))
      ->max_row_group_length(std::numeric_limits<int32_t>::max())
      ->max_rows_per_page(rows_per_page_max)
      ->write_batch_size(values_per_call)
      ->disable_write_page_index()
      ->set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  if (settings_.compression_level) properties.compression_level(*settings_.compression_level);
  for (const LeafColumn& leaf : settings_.parquet_schema.leaves) {
    if (suits_dictionary(first_rows, leaf.path)) properties.enable_dictionary(leaf.parquet_path);
    // Iceberg Java orders UUIDs as signed numbers, and would skip rows on the strength of true bounds.
    if (leaf.is_repeated || leaf.type.id == iceberg::TypeId::uuid) {
      properties.disable_statistics(leaf.parquet_path);
    }
  }
  return from_arrow(parquet::arrow::FileWriter::Make(
      arrow::default_memory_pool(),
      parquet::ParquetFileWriter::Open(sink_, settings_.parquet_schema.root, properties.build()),
      settings_.arrow_schema, parquet::default_arrow_writer_properties(), &writer_));
}

Result<> ParquetWriter::write_row_group(const Batches& batches) {
  return catching(ErrorKind::invalid, [&] -> Result<> {
    if (!writer_) CALVE_TRY(start(batches, page_bytes_max));
    CALVE_TRY(from_arrow(writer_->NewRowGroup()));
    ++row_groups_;
    // A column at a time, so that only one encoder exists however wide the table is.
    for (int index = 0; index < settings_.arrow_schema->num_fields(); ++index) {
      arrow::ArrayVector chunks;
      chunks.reserve(batches.size());
      for (const auto& batch : batches) chunks.push_back(batch->column(index));
      CALVE_TRY(
          from_arrow(writer_->WriteColumnChunk(std::make_shared<arrow::ChunkedArray>(std::move(chunks)))));
      CALVE_TRY(sink_->status());
    }
    for (const auto& batch : batches) CALVE_TRY(metrics_.count_nans(*batch));
    return {};
  });
}

Result<> ParquetWriter::append(const Batches& batches, size_t memory_bytes_max) {
  return catching(ErrorKind::invalid, [&] -> Result<> {
    // Every column has a page open, and together they must leave most of the memory to finished ones.
    const size_t page_bytes = memory_bytes_max / (8 * settings_.parquet_schema.leaves.size());
    if (!writer_) CALVE_TRY(start(batches, std::clamp(page_bytes, 2_KiB, page_bytes_max)));
    if (row_groups_ == 0 || std::cmp_greater_equal(pool_->bytes_allocated(), memory_bytes_max)) {
      CALVE_TRY(from_arrow(writer_->NewBufferedRowGroup()));
      ++row_groups_;
    }
    for (const auto& batch : batches) {
      CALVE_TRY(from_arrow(writer_->WriteRecordBatch(*batch)));
      CALVE_TRY(metrics_.count_nans(*batch));
    }
    return sink_->status();
  });
}

Result<> ParquetWriter::close(iceberg::DataFile& file) {
  CALVE_CHECK(row_groups_ > 0);
  return catching(ErrorKind::invalid, [&] -> Result<> {
    CALVE_TRY(from_arrow(writer_->Close()));
    metrics_.describe(*writer_->metadata(), file);
    file.size_bytes = sink_->size_bytes();
    return sink_->finish();
  });
}

int64_t ParquetWriter::size_bytes() const { return sink_->size_bytes(); }

size_t ParquetWriter::memory_bytes() const {
  // Parquet keeps about this much for each column, and again for each of its chunks.
  constexpr size_t chunk_bytes = 1200;
  return sink_->memory_bytes() + (settings_.parquet_schema.leaves.size() * (row_groups_ + 1) * chunk_bytes);
}

}  // namespace calve::table
