#pragma once

#include <string>
#include <string_view>

#include "iceberg/json.h"
#include "iceberg/table_metadata.h"

// The table metadata file.
namespace calve::iceberg {

// Reads format versions 1 to 3, plain or gzipped. Later versions, and columns that Calve cannot read, are
// `unsupported`; damage is `corrupt`. Snapshots and schemas that stand unchanged in `earlier` are shared with
// it, not parsed again.
Result<TableMetadata> parse_table_metadata(std::string_view file, const TableMetadata* earlier = nullptr);
// The same, whatever its columns.
Result<TableMetadata> parse_any_table_metadata(std::string_view file, const TableMetadata* earlier = nullptr);

// The file's text, which may point into `buffer`.
Result<std::string_view> unzip_if_zipped(std::string_view file, std::string& buffer);

// Its parts, which the REST protocol carries too.
Result<Snapshot> parse_snapshot(std::string_view text);
Result<SnapshotRef> parse_ref(const json::Json& object);
Result<StatisticsFile> parse_statistics(std::string_view text);
Result<Properties> parse_properties(const json::Json& object, std::string_view what);

std::string to_json(const TableMetadata& metadata);
std::string to_json(const Properties& properties);
// Without the braces.
std::string members_of(const SnapshotRef& ref);
// From its fields, whatever `snapshot.json` holds.
std::string to_json(const Snapshot& snapshot);

// The stored text of one of the table's schemas.
std::string schema_text(const TableMetadata& metadata, const Schema& schema);

}  // namespace calve::iceberg
