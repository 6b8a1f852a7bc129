#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "avro/container.h"
#include "iceberg/avro_fields.h"
#include "iceberg/manifest.h"
#include "iceberg/manifest_ids.h"

namespace calve::iceberg {
namespace {

// Far beyond any real file; it keeps a damaged count from filling memory.
constexpr size_t list_length_max = 1'000'000;

// The 16 bytes of "00112233-4455-…", which is how a few writers store a UUID. Anything else stays.
std::string uuid_bytes(std::string_view text) {
  std::string digits(text);
  std::erase(digits, '-');
  if (text.size() != 36 || digits.size() != 32) return std::string(text);
  std::string bytes;
  for (size_t i = 0; i < digits.size(); i += 2) {
    uint8_t byte = 0;
    if (std::from_chars(&digits[i], &digits[i] + 2, byte, 16).ptr != &digits[i] + 2) return std::string(text);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

// Goes by the type that was written, which may be one that the column has since been promoted from.
Value read_value(avro::Decoder& in, const avro::Type& written, const std::optional<Type>& type) {
  switch (written.kind) {
    case avro::Kind::boolean: return in.read_boolean();
    case avro::Kind::int32:
    case avro::Kind::int64: return in.read_long();
    case avro::Kind::float32: return double{in.read_float()};
    case avro::Kind::float64: return in.read_double();
    default: break;
  }
  const std::string_view bytes = read_text(in, written);
  if (type && type->id == TypeId::decimal) return from_bound(bytes, *type).value_or(std::string(bytes));
  return type && type->id == TypeId::uuid ? uuid_bytes(bytes) : std::string(bytes);
}

class EntryReader {
 public:
  EntryReader(const TableMetadata& table, const PartitionSpec& spec, const ManifestFile& manifest)
      : spec_(spec), manifest_(manifest), next_row_id_(manifest.first_row_id) {
    for (const PartitionField& field : spec.fields) types_.push_back(table.partition_type(field));
  }

  Result<> check_schema(const avro::Type& entry) const {
    CALVE_TRY(require_fields(entry, {entry_id::status, entry_id::data_file}));
    const avro::Type& file = *find_field(entry, entry_id::data_file);
    CALVE_TRY(require_fields(file, {file_id::file_path, file_id::file_format, file_id::record_count,
                                    file_id::file_size_in_bytes}));
    // Read as null, a missing partition value would hide the file from every filter.
    for (const PartitionField& field : spec_.fields) {
      if (field.transform.kind == Transform::Kind::always_null) continue;
      CALVE_TRY(require_fields(file, {file_id::partition}));
      CALVE_TRY(require_fields(*find_field(file, file_id::partition), {field.id.value}));
    }
    return {};
  }

  ManifestEntry read(avro::Decoder& in, const avro::Type& record) {
    ManifestEntry entry{.snapshot_id = manifest_.added_snapshot_id};
    std::optional<int64_t> sequence_number;
    read_fields(in, record, [&](int32_t id, const avro::Type& type) {
      switch (id) {
        case entry_id::status: entry.status = static_cast<EntryStatus>(read_int32(in, type)); break;
        case entry_id::snapshot_id: entry.snapshot_id = SnapshotId{read_int64(in, type)}; break;
        case entry_id::sequence_number: sequence_number = read_int64(in, type); break;
        case entry_id::file_sequence_number: entry.file_sequence_number = read_int64(in, type); break;
        case entry_id::data_file: entry.file = read_file(in, type); break;
        default: return false;
      }
      return true;
    });
    // Everything in a manifest of version 1 has the sequence number 0.
    if (entry.status == EntryStatus::added || manifest_.sequence_number == 0) {
      sequence_number = sequence_number.value_or(manifest_.sequence_number);
      entry.file_sequence_number = entry.file_sequence_number.value_or(manifest_.sequence_number);
    }
    entry.data_sequence_number = sequence_number.value_or(manifest_.sequence_number);

    if (entry.status < EntryStatus::existing || entry.status > EntryStatus::deleted) {
      in.reject("an entry has no known status");
    }
    if (entry.is_live() && sequence_number < 0) in.reject("an entry has no sequence number");
    if (entry.file.location.empty()) in.reject("an entry has no path");
    if (next_row_id_ && entry.is_live() && entry.file.content == FileContent::data &&
        !entry.file.first_row_id) {
      entry.file.first_row_id = next_row_id_;
      if (__builtin_add_overflow(*next_row_id_, entry.file.record_count, &*next_row_id_))
        in.reject("the row ids overflow");
    }
    return entry;
  }

  DataFile read_file(avro::Decoder& in, const avro::Type& record) {
    DataFile file{.spec_id = spec_.id, .partition = std::vector<Value>(spec_.fields.size())};
    file.metrics.reserve(column_count_);
    read_fields(in, record, [&](int32_t id, const avro::Type& type) {
      switch (id) {
        case file_id::content: file.content = static_cast<FileContent>(read_int32(in, type)); break;
        case file_id::file_path: file.location = read_text(in, type); break;
        case file_id::file_format: file.format = read_text(in, type); break;
        case file_id::partition: read_partition(in, type, file.partition); break;
        case file_id::record_count: file.record_count = read_int64(in, type); break;
        case file_id::file_size_in_bytes: file.size_bytes = read_int64(in, type); break;
        case file_id::key_metadata: file.key_metadata = read_text(in, type); break;
        case file_id::sort_order_id: file.sort_order_id = read_int32(in, type); break;
        case file_id::referenced_data_file: file.referenced_data_file = read_text(in, type); break;
        case file_id::first_row_id: file.first_row_id = read_int64(in, type); break;
        case file_id::content_offset: file.content_offset = read_int64(in, type); break;
        case file_id::content_size_in_bytes: file.content_bytes = read_int64(in, type); break;
        case file_id::split_offsets: read_list(in, type, file.split_offsets, read_int64); break;
        case file_id::equality_ids: read_list(in, type, file.equality_ids, read_int32); break;
        default: return read_metrics(in, id, type, file.metrics);
      }
      return true;
    });
    for (char& letter : file.format) {
      if (letter >= 'a' && letter <= 'z') letter -= 'a' - 'A';
    }
    std::ranges::sort(file.metrics, {}, &ColumnMetrics::id);
    column_count_ = file.metrics.size();
    if (positions_.size() > list_length_max) positions_.clear();

    if (file.content < FileContent::data || file.content > FileContent::equality_deletes ||
        manifest_content(file.content) != manifest_.content) {
      in.reject("a file's content is not that of its manifest");
    }
    if (file.is_deletion_vector() &&
        !(file.referenced_data_file && file.content_offset >= 0 && file.content_bytes >= 0)) {
      in.reject("a deletion vector does not say where it is, or what it is for");
    }
    if (file.size_bytes < 0) in.reject("a file's size is negative");
    return file;
  }

 private:
  void read_partition(avro::Decoder& in, const avro::Type& record, std::vector<Value>& partition) const {
    read_fields(in, record, [&](int32_t id, const avro::Type& type) {
      const size_t i =
          std::ranges::find(spec_.fields, FieldId{id}, &PartitionField::id) - spec_.fields.begin();
      if (i == spec_.fields.size()) return false;
      partition[i] = read_value(in, type, types_[i]);
      if (types_[i] && !fits(partition[i], *types_[i])) {
        in.reject("a partition value does not suit its field");
      }
      return true;
    });
  }

  static void read_list(avro::Decoder& in, const avro::Type& type, auto& numbers, auto read_number) {
    read_elements(in, type, [&](const avro::Type& element) {
      numbers.emplace_back(read_number(in, element));
      if (numbers.size() > list_length_max) in.reject("a list is too long");
    });
  }

  bool read_metrics(avro::Decoder& in, int32_t id, const avro::Type& type,
                    std::vector<ColumnMetrics>& metrics) {
    const auto read_map = [&](file_id::MetricMap ids, auto member, auto read_metric) {
      if (id != ids.map) return false;
      read_elements(in, type, [&](const avro::Type& pair) {
        std::optional<int32_t> column;
        std::optional<decltype(read_metric(in, pair))> metric;
        read_fields(in, pair, [&](int32_t part, const avro::Type& part_type) {
          if (part == ids.key) column = read_int32(in, part_type);
          if (part == ids.value) metric = read_metric(in, part_type);
          return part == ids.key || part == ids.value;
        });
        if (column && metric) metrics_of(FieldId{*column}, metrics).*member = metric;
        if (metrics.size() > list_length_max) in.reject("a file has metrics for too many columns");
      });
      return true;
    };
    return read_map(file_id::column_sizes, &ColumnMetrics::size_bytes, read_int64) ||
           read_map(file_id::value_counts, &ColumnMetrics::value_count, read_int64) ||
           read_map(file_id::null_value_counts, &ColumnMetrics::null_count, read_int64) ||
           read_map(file_id::nan_value_counts, &ColumnMetrics::nan_count, read_int64) ||
           read_map(file_id::lower_bounds, &ColumnMetrics::lower_bound, read_text) ||
           read_map(file_id::upper_bounds, &ColumnMetrics::upper_bound, read_text);
  }

  ColumnMetrics& metrics_of(FieldId column, std::vector<ColumnMetrics>& metrics) {
    size_t& position = positions_[column.value];
    if (position >= metrics.size() || metrics[position].id != column) {
      position = metrics.size();
      metrics.push_back({.id = column});
    }
    return metrics[position];
  }

  const PartitionSpec& spec_;
  const ManifestFile& manifest_;
  std::optional<int64_t> next_row_id_;
  std::vector<std::optional<Type>> types_;
  // Where each column was last put in a file's metrics. The maps may come in any order, and keeping
  // this from one entry to the next saves allocating it again.
  std::unordered_map<int32_t, size_t> positions_;
  size_t column_count_ = 0;
};

Result<avro::ContainerReader> open_whole(std::string_view file, const ManifestFile& manifest) {
  // Cut off between two blocks, it would still be valid Avro.
  if (std::ssize(file) < manifest.size_bytes) {
    return fail(ErrorKind::corrupt, "it has only {} of its {} bytes", file.size(), manifest.size_bytes);
  }
  return avro::ContainerReader::open(file);
}

Result<> read_locations(std::string_view file, const ManifestFile& manifest,
                        const std::function<void(std::string_view)>& visit) {
  const auto container = CALVE_TRY(open_whole(file, manifest));
  const avro::Type& entry = container.schema().root();
  CALVE_TRY(require_fields(entry, {entry_id::status, entry_id::data_file}));
  return container.read([&](avro::Decoder& in) {
    auto status = EntryStatus::added;
    std::string_view location;
    const auto read_location = [&](int32_t id, const avro::Type& type) {
      if (id == file_id::file_path) location = read_text(in, type);
      return id == file_id::file_path;
    };
    read_fields(in, entry, [&](int32_t id, const avro::Type& type) {
      if (id == entry_id::status) status = static_cast<EntryStatus>(read_int32(in, type));
      if (id == entry_id::data_file) read_fields(in, type, read_location);
      return id == entry_id::status || id == entry_id::data_file;
    });
    if (location.empty()) in.reject("an entry has no path");
    if (in.ok() && status != EntryStatus::deleted) visit(location);
    return in.status();
  });
}

Result<> read_entries(std::string_view file, const TableMetadata& table, const ManifestFile& manifest,
                      const EntryVisitor& visit) {
  const PartitionSpec* spec = table.find_spec(manifest.spec_id);
  if (spec == nullptr) {
    return fail(ErrorKind::corrupt, "the table has no partition spec {}", manifest.spec_id);
  }
  const auto container = CALVE_TRY(open_whole(file, manifest));
  EntryReader reader(table, *spec, manifest);
  CALVE_TRY(reader.check_schema(container.schema().root()));
  return container.read([&](avro::Decoder& in) -> Result<> {
    ManifestEntry entry = reader.read(in, container.schema().root());
    return in.ok() ? visit(entry) : in.status();
  });
}

}  // namespace

Result<> read_manifest(storage::ObjectStore& store, const TableMetadata& table, const ManifestFile& manifest,
                       const EntryVisitor& visit) {
  const std::string file = CALVE_TRY(store.get(manifest.location));
  Result<> visited;
  Result<> outcome =
      read_entries(file, table, manifest, [&](ManifestEntry& entry) { return visited = visit(entry); });
  return visited ? in_context("manifest " + manifest.location, std::move(outcome)) : visited;
}

Result<DataFile> read_lone_data_file(avro::Decoder& in, const avro::Type& record,
                                     const TableMetadata& table) {
  CALVE_TRY(require_fields(record, {file_id::file_path, file_id::file_format, file_id::record_count,
                                    file_id::file_size_in_bytes}));
  const avro::Type* partition = find_field(record, file_id::partition);
  const auto suits = [&](const PartitionSpec& spec) {
    if (partition == nullptr) return spec.fields.empty();
    return std::ranges::equal(
        spec.fields, partition->fields,
        [](const PartitionField& field, const avro::Field& written) { return field.id.value == written.id; });
  };
  const auto other = std::ranges::find_if(table.specs, suits);
  if (other == table.specs.end())
    return fail(ErrorKind::corrupt, "a file is partitioned as none of the table's specs is");
  const ManifestFile of_data;
  DataFile file =
      EntryReader(table, suits(table.spec()) ? table.spec() : *other, of_data).read_file(in, record);
  return in.status().transform([&] { return std::move(file); });
}

Result<> read_live_locations(storage::ObjectStore& store, const ManifestFile& manifest,
                             const std::function<void(std::string_view location)>& visit) {
  const std::string file = CALVE_TRY(store.get(manifest.location));
  return in_context("manifest " + manifest.location, read_locations(file, manifest, visit));
}

}  // namespace calve::iceberg
