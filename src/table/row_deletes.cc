#include "table/row_deletes.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_set>

#include <arrow/api.h>

#include "table/delete_index.h"
#include "table/position_deletes.h"

namespace calve::table {

struct DeleteSet {
  PositionsByFile positions;
  std::unordered_set<std::string> keys;
  size_t memory_bytes = 0;  // An estimate.
};

namespace {

using iceberg::Field;
using iceberg::FieldId;
using iceberg::Positions;

constexpr size_t key_entry_bytes = 72;

// The column inside only those structs that lead to it. A delete still applies after its column has
// been dropped, so older schemas count too.
Result<Field> key_field(const iceberg::TableMetadata& table, FieldId id) {
  const iceberg::Schema* schema = &table.schema();
  for (const auto& older : table.schemas | std::views::reverse) {
    if (schema->find(id) != nullptr) break;
    schema = older.get();
  }
  auto path = find_column(schema->fields, id);
  if (!path || field_at(schema->fields, *path).type.is_nested()) {
    return fail(ErrorKind::unsupported, "it deletes by field {}, which is no primitive column of the table",
                id);
  }
  Field field = field_at(schema->fields, *path);
  field.required = false;
  for (path->pop_back(); !path->empty(); path->pop_back()) {
    const Field& parent = field_at(schema->fields, *path);
    field = {.id = parent.id, .name = parent.name, .type = iceberg::struct_of({std::move(field)})};
  }
  return field;
}

Result<std::vector<Field>> key_fields_of(const iceberg::TableMetadata& table,
                                         const iceberg::DataFile& deletes) {
  if (deletes.equality_ids.empty()) {
    return fail(ErrorKind::corrupt, "{}: equality deletes that name no columns", deletes.location);
  }
  std::vector<Field> fields;
  fields.reserve(deletes.equality_ids.size());
  for (const FieldId id : deletes.equality_ids) {
    fields.push_back(CALVE_TRY(in_context(deletes.location, key_field(table, id))));
  }
  return fields;
}

// Makes each row's key from `count` key fields, beginning at the batch's column `first`.
class RowKeys {
 public:
  static Result<RowKeys> of(const arrow::RecordBatch& batch, int first, size_t count) {
    RowKeys keys;
    for (int index = first; keys.columns_.size() < count; ++index) {
      ColumnPath path{index};
      for (auto type = batch.column(index)->type(); type->num_fields() > 0; type = type->field(0)->type()) {
        path.push_back(0);
      }
      keys.columns_.push_back(CALVE_TRY(column_at(batch, path)));
    }
    return keys;
  }

  const std::string& at(int64_t row) {
    key_.clear();
    for (const auto& column : columns_) append_to_key(key_, value_at(*column, row));
    return key_;
  }

 private:
  arrow::ArrayVector columns_;
  std::string key_;
};

Result<> add_keys(const arrow::RecordBatch& batch, DeleteSet& set) {
  RowKeys keys = CALVE_TRY(RowKeys::of(batch, 0, batch.num_columns()));
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    const auto [key, is_new] = set.keys.insert(keys.at(row));
    if (is_new) set.memory_bytes += key_entry_bytes + key->size();
  }
  return {};
}

// Notes the positions of the rows, which have only the key's columns, whose keys are in `deleted`.
Result<> add_matches(ParquetReader& rows, const DeleteSet& deleted, Positions& positions) {
  while (const auto slice = CALVE_TRY(rows.next())) {
    RowKeys keys = CALVE_TRY(RowKeys::of(*slice->batch, 0, slice->batch->num_columns()));
    for (int64_t row = 0; row < slice->batch->num_rows(); ++row) {
      if (deleted.keys.contains(keys.at(row)))
        positions.add(static_cast<uint64_t>(slice->first_position + row));
    }
  }
  return {};
}

}  // namespace

Result<std::vector<int64_t>> RowDeletes::live_rows(const FileSlice& slice) const {
  std::vector<int64_t> rows;
  if (wanted_) {
    rows = indexes_within(*wanted_, slice.first_position, slice.batch->num_rows());
  } else {
    rows.resize(slice.batch->num_rows());
    std::ranges::iota(rows, 0);
  }
  const int first_key_column = slice.batch->num_columns() - static_cast<int>(key_fields_.size());
  for (const auto& [ids, group] : by_equality_) {
    RowKeys keys = CALVE_TRY(RowKeys::of(*slice.batch, first_key_column + group.first_key_field, ids.size()));
    std::erase_if(rows, [&](int64_t row) {
      const std::string& key = keys.at(row);
      return std::ranges::any_of(group.sets, [&](const auto& set) { return set->keys.contains(key); });
    });
  }
  return rows;
}

// Takes the keys a memoryful at a time, and reads the data file's key columns once for each.
Result<Positions> DeleteLoader::find_positions(const FileTask& task, const Fallbacks& fallbacks) {
  std::map<std::vector<FieldId>, std::vector<const iceberg::DataFile*>> by_columns;
  for (const auto& file : task.deletes) {
    if (is_by_equality(*file)) by_columns[file->equality_ids].push_back(file.get());
  }
  Positions found;
  for (const auto& files : by_columns | std::views::values) {
    DeleteSet held;
    const auto match = [&] -> Result<> {
      const auto rows = CALVE_TRY(ParquetReader::open(*table_.store, task.file,
                                                      CALVE_TRY(key_fields_of(*table_.metadata, *files[0])),
                                                      fallbacks, std::nullopt, bytes_read_));
      return add_matches(*rows, std::exchange(held, {}), found);
    };
    for (const iceberg::DataFile* file : files) {
      const auto reader = CALVE_TRY(open(*file));
      while (const auto slice = CALVE_TRY(reader->next())) {
        CALVE_TRY(in_context(file->location, add_keys(*slice->batch, held)));
        if (held.memory_bytes >= bytes_max_) CALVE_TRY(match());
      }
    }
    CALVE_TRY(match());
  }
  return found;
}

Result<RowDeletes> DeleteLoader::load(const FileTask& task, const Fallbacks& fallbacks) {
  RowDeletes deletes;

  double key_bytes = 0;
  for (const auto& file : task.deletes) {
    if (is_by_equality(*file)) key_bytes += static_cast<double>(file->record_count) * (key_entry_bytes + 32);
  }
  const bool keys_fit = key_bytes <= static_cast<double>(bytes_max_);
  Positions deleted = keys_fit ? Positions() : CALVE_TRY(find_positions(task, fallbacks));
  for (const auto& file : task.deletes) {
    if (!keys_fit && is_by_equality(*file)) continue;
    auto set = CALVE_TRY(load(*file));
    if (is_by_position(*file)) {
      if (set->positions.contains(task.file.location)) deleted |= set->positions.at(task.file.location);
      continue;
    }
    const auto [entry, is_new] = deletes.by_equality_.try_emplace(file->equality_ids);
    if (is_new) {
      entry->second.first_key_field = static_cast<int>(deletes.key_fields_.size());
      std::ranges::move(CALVE_TRY(key_fields_of(*table_.metadata, *file)),
                        std::back_inserter(deletes.key_fields_));
    }
    entry->second.sets.push_back(std::move(set));
  }
  deletes.wanted_ = task.only_rows;
  if (!deleted.isEmpty()) {
    deletes.wanted_ =
        std::make_shared<Positions>((task.only_rows ? *task.only_rows : all_rows_of(task.file)) - deleted);
  }
  return deletes;
}

Result<std::unique_ptr<ParquetReader>> DeleteLoader::open(const iceberg::DataFile& file) {
  std::vector<Field> fields = CALVE_TRY(key_fields_of(*table_.metadata, file));
  // An absent column would read as null, and delete other rows than were meant.
  for (Field& field : fields) field.required = true;
  return ParquetReader::open(*table_.store, file, std::move(fields), {}, std::nullopt, bytes_read_);
}

Result<std::shared_ptr<const DeleteSet>> DeleteLoader::load(const iceberg::DataFile& file) {
  // Held while reading too: whoever waits most likely wants the same file.
  const std::scoped_lock lock(mutex_);
  if (const auto cached = cache_.find(file.identity()); cached != cache_.end()) return cached->second;

  auto set = std::make_shared<DeleteSet>();
  if (is_by_position(file)) {
    set->positions = CALVE_TRY(read_position_deletes(*table_.store, file, bytes_read_));
  } else {
    const auto reader = CALVE_TRY(open(file));
    while (const auto slice = CALVE_TRY(reader->next()))
      CALVE_TRY(in_context(file.location, add_keys(*slice->batch, *set)));
  }
  for (const auto& [path, positions] : set->positions) {
    set->memory_bytes += path.size() + positions.getSizeInBytes();
  }

  cache_.emplace(file.identity(), set);
  cache_order_.push_back(file.identity());
  cache_bytes_ += set->memory_bytes;
  for (; cache_bytes_ > bytes_max_ && cache_order_.size() > 1; cache_order_.pop_front()) {
    cache_bytes_ -= cache_.extract(cache_order_.front()).mapped()->memory_bytes;
  }
  return set;
}

}  // namespace calve::table
