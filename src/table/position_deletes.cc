#include "table/position_deletes.h"

#include <arrow/api.h>

#include "base/units.h"
#include "table/delete_index.h"
#include "table/new_file.h"
#include "table/parquet_reader.h"
#include "table/scan_plan.h"

namespace calve::table {
namespace {

using iceberg::DataFile;
using iceberg::Positions;
using iceberg::TypeId;

constexpr int64_t rows_per_batch = 8192;
// A reader that wants one data file's deletes passes over the row groups of the others.
constexpr size_t row_group_bytes = 2_MiB;

std::vector<iceberg::Field> delete_fields() {
  return {{.id = deleted_file_path_id, .name = "file_path", .type = {TypeId::string}, .required = true},
          {.id = deleted_position_id, .name = "pos", .type = {TypeId::int64}, .required = true}};
}

Result<> add_positions(const arrow::RecordBatch& batch, PositionsByFile& content) {
  const auto& paths = static_cast<const arrow::StringArray&>(*batch.column(0));
  const auto& positions = static_cast<const arrow::Int64Array&>(*batch.column(1));
  const std::span numbers(positions.raw_values(), static_cast<size_t>(positions.length()));
  if (paths.null_count() > 0 || positions.null_count() > 0 || std::ranges::min(numbers) < 0) {
    return fail(ErrorKind::corrupt, "a position delete names no row");
  }
  for (int64_t begin = 0, end = 0; begin < batch.num_rows(); begin = end) {
    while (end < batch.num_rows() && paths.GetView(end) == paths.GetView(begin)) ++end;
    content[paths.GetString(begin)].addMany(end - begin, reinterpret_cast<const uint64_t*>(&numbers[begin]));
  }
  return {};
}

Result<Positions> read_vector(storage::ObjectStore& store, const DataFile& vector) {
  const auto object = CALVE_TRY(store.open(vector.location));
  if (*vector.content_bytes > object->size() - *vector.content_offset) {
    return fail(ErrorKind::corrupt, "{}: it ends before a deletion vector that its manifest places in it",
                vector.location);
  }
  std::string blob(*vector.content_bytes, '\0');
  CALVE_TRY(object->read_at(*vector.content_offset, blob));
  return in_context(vector.location, iceberg::decode_deletion_vector(blob));
}

Result<std::vector<DataFile>> write_vectors(const catalog::Table& table, std::span<const Deletion> deletions,
                                            Instant now, Random& random) {
  const std::string location =
      fmt::format("{}/{}-deletes.puffin", table.metadata->data_folder(), random.uuid(now));
  iceberg::PuffinBuilder puffin(location);
  for (const auto& [file, rows] : deletions) puffin.add(*file, rows);
  auto [bytes, vectors] = std::move(puffin).finish();
  CALVE_TRY(table.store->write(location, bytes));
  return std::move(vectors);
}

// `deletions` are of one partition, by the location of their files.
Result<DataFile> write_file(const catalog::Table& table,
                            const std::map<std::string_view, const Deletion*>& deletions, Instant now,
                            Random& random) {
  const DataFile& first = *deletions.begin()->second->file;
  WriteSettings settings = CALVE_TRY(WriteSettings::of(*table.metadata, {}, delete_fields()));
  NewFile file = CALVE_TRY(NewFile::begin(table, settings, first.spec_id, first.partition, now, random));
  for (const auto& [location, deletion] : deletions) {
    const auto count = static_cast<int64_t>(deletion->rows.cardinality());
    std::vector<uint64_t> numbers(count);
    deletion->rows.toUint64Array(numbers.data());
    const arrow::Int64Array positions(count, arrow::Buffer::Wrap(numbers));
    const auto paths =
        CALVE_TRY(repeat(std::string(location), {TypeId::string}, std::min(count, rows_per_batch)));
    for (int64_t done = 0; done < count; done += rows_per_batch) {
      const int64_t rows = std::min(count - done, rows_per_batch);
      CALVE_TRY(file.writer->append(
          {arrow::RecordBatch::Make(settings.arrow_schema, rows,
                                    {paths->Slice(0, rows), positions.Slice(done, rows)})},
          row_group_bytes));
    }
  }
  CALVE_TRY(file.writer->close(file.description));
  file.description.content = iceberg::FileContent::position_deletes;
  if (deletions.size() == 1) file.description.referenced_data_file = first.location;
  return std::move(file.description);
}

}  // namespace

Positions all_rows_of(const DataFile& file) {
  Positions rows;
  // No file has so many, and a damaged count must not fill the memory.
  rows.addRange(0, std::clamp<int64_t>(file.record_count, 0, int64_t{1} << 36));
  return rows;
}

bool has_any_within(const Positions& positions, int64_t begin, int64_t end) {
  auto next = positions.begin();
  return next.move_equalorlarger(begin) && std::cmp_less(*next, end);
}

std::vector<int64_t> indexes_within(const Positions& positions, int64_t first, int64_t count) {
  std::vector<int64_t> indexes;
  auto next = positions.begin();
  if (!next.move_equalorlarger(first)) return indexes;
  indexes.reserve(count);
  for (const auto end = positions.end(); next != end && std::cmp_less(*next, first + count); ++next) {
    indexes.push_back(static_cast<int64_t>(*next) - first);
  }
  return indexes;
}

Result<PositionsByFile> read_position_deletes(storage::ObjectStore& store, const DataFile& deletes,
                                              std::atomic<int64_t>& bytes_read) {
  CALVE_TRY(check_readable(deletes));
  PositionsByFile content;
  if (deletes.is_deletion_vector()) {
    content.emplace(*deletes.referenced_data_file, CALVE_TRY(read_vector(store, deletes)));
    bytes_read += *deletes.content_bytes;
    return content;
  }
  const auto reader =
      CALVE_TRY(ParquetReader::open(store, deletes, delete_fields(), {}, std::nullopt, bytes_read));
  while (const auto slice = CALVE_TRY(reader->next()))
    CALVE_TRY(in_context(deletes.location, add_positions(*slice->batch, content)));
  return content;
}

Result<std::vector<DataFile>> write_deletes(const catalog::Table& table, std::span<const Deletion> deletions,
                                            Instant now, Random& random) {
  if (table.metadata->is_version_3() && !deletions.empty())
    return write_vectors(table, deletions, now, random);
  std::map<std::string, std::map<std::string_view, const Deletion*>> partitions;
  for (const Deletion& deletion : deletions)
    partitions[partition_key(*deletion.file)][deletion.file->location] = &deletion;
  std::vector<DataFile> files;
  files.reserve(partitions.size());
  for (const auto& [key, of_partition] : partitions)
    files.push_back(CALVE_TRY(write_file(table, of_partition, now, random)));
  return files;
}

}  // namespace calve::table
