#include "catalog/sql_directory.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/text.h"
#include "storage/location.h"

namespace calve::catalog {
namespace {

using Row = SqlConnection::Row;

constexpr std::string_view is_named = "catalog_name = ?1 AND table_namespace = ?2 AND table_name = ?3";

Result<> move_one(SqlConnection& connection, const std::string& catalog, const PointerMove& move) {
  CALVE_TRY(connection.run(
      fmt::format("UPDATE iceberg_tables SET metadata_location = ?5{} WHERE {} AND metadata_location = ?4",
                  move.from == move.to ? "" : ", previous_metadata_location = ?4", is_named),
      {catalog, move.name.space, move.name.name, move.from, move.to}));
  if (connection.changed_rows() == 0) return table_moved(move.name);
  return {};
}

}  // namespace

std::string Entry::home() const {
  const std::string folder = pointer.location.substr(0, pointer.location.rfind('/'));
  return folder.ends_with("/metadata") ? folder.substr(0, folder.rfind('/')) : folder;
}

Result<bool> SqlDirectory::prepare(bool create_if_missing) {
  return pool_.with_connection([&](SqlConnection& connection) -> Result<bool> {
    const bool exists = CALVE_TRY(layout_.parts(connection)).has_standard_tables;
    if (!create_if_missing) return exists;
    // A user who may not add tables to a catalog that exists can do without Calve's own.
    if (const Result<> completed = layout_.complete(connection); !exists) CALVE_TRY(completed);
    return true;
  });
}

Result<std::vector<Entry>> SqlDirectory::select(SqlConnection& connection, std::string_view condition,
                                                SqlConnection::Arguments arguments) {
  const SqlLayout::Parts parts = CALVE_TRY(layout_.parts(connection));
  std::map<TableName, Entry> entries;
  // In one statement, so that no location is seen without the folders that came with it.
  for (Row& row : CALVE_TRY(connection.run(
           fmt::format(
               "SELECT table_namespace, table_name, metadata_location, {}, {} FROM iceberg_tables{} WHERE {}",
               parts.has_type_column ? "iceberg_type" : "''", parts.has_own_tables ? "folder" : "''",
               parts.has_own_tables
                   ? " LEFT JOIN calve_table_folders_v1 USING (catalog_name, table_namespace, table_name)"
                   : "",
               condition),
           arguments))) {
    const TableName name{row[0], row[1]};
    Entry& entry =
        entries
            .try_emplace(name, name, row[3] == "VIEW" ? EntryKind::view : EntryKind::table, Pointer{row[2]})
            .first->second;
    if (!row[4].empty()) entry.pointer.folders.push_back(std::move(row[4]));
  }
  return entries | std::views::values | std::views::as_rvalue | std::ranges::to<std::vector>();
}

Result<std::optional<Entry>> SqlDirectory::find(const TableName& name) {
  std::vector<Entry> found = CALVE_TRY(pool_.with_connection([&](SqlConnection& connection) {
    return select(connection, is_named, {catalog_, name.space, name.name});
  }));
  if (found.empty()) return std::nullopt;
  return std::move(found.front());
}

Result<std::vector<Entry>> SqlDirectory::entries(const std::optional<std::string>& space) {
  return pool_.with_connection([&](SqlConnection& connection) {
    return space ? select(connection, "catalog_name = ?1 AND table_namespace = ?2", {catalog_, *space})
                 : select(connection, "catalog_name = ?1", {catalog_});
  });
}

Result<Pointer> SqlDirectory::get(const TableName& name) {
  std::optional<Entry> entry = CALVE_TRY(find(name));
  if (!entry || entry->kind != EntryKind::table) return no_such_table(name);
  if (entry->pointer.location.empty())
    return fail(ErrorKind::corrupt, "the catalog has no metadata location for {}", name);
  return std::move(entry->pointer);
}

Result<std::vector<TableName>> SqlDirectory::list() {
  std::vector<TableName> names;
  for (Entry& entry : CALVE_TRY(entries())) {
    if (entry.kind == EntryKind::table) names.push_back(std::move(entry.name));
  }
  return names;
}

Result<bool> SqlDirectory::is_occupied(const std::string& folder) {
  const auto is_there = [&](const Entry& entry) {
    return storage::is_inside(entry.pointer.location, folder);
  };
  return std::ranges::any_of(CALVE_TRY(entries()), is_there) ||
         std::ranges::any_of(CALVE_TRY(dropped_tables()), is_there, &DroppedTable::entry);
}

Result<> SqlDirectory::move(std::span<const PointerMove> moves) {
  if (moves.size() == 1) {
    return pool_.with_connection(
        [&](SqlConnection& connection) { return move_one(connection, catalog_, moves[0]); });
  }
  return in_transaction([&](SqlConnection& connection) -> Result<> {
    for (const PointerMove& move : moves) CALVE_TRY(move_one(connection, catalog_, move));
    return {};
  });
}

Result<> SqlDirectory::put(SqlConnection& connection, const Entry& entry) {
  const bool has_type = CALVE_TRY(layout_.parts(connection)).has_type_column;
  const bool is_view = entry.kind == EntryKind::view;
  if (is_view && !has_type) {
    return fail(ErrorKind::unsupported,
                "this catalog's layout holds no views; run ALTER TABLE iceberg_tables ADD COLUMN "
                "iceberg_type VARCHAR(5)");
  }
  const std::string_view type = is_view ? ", 'VIEW'" : ", 'TABLE'";
  CALVE_TRY(connection.run(
      fmt::format(
          "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location{}) "
          "VALUES (?1, ?2, ?3, ?4{}) ON CONFLICT DO NOTHING",
          has_type ? ", iceberg_type" : "", has_type ? type : ""),
      {catalog_, entry.name.space, entry.name.name, entry.pointer.location}));
  if (connection.changed_rows() == 0) return table_exists(entry.name);
  // An engine that opens the database directly leaves them behind when it drops a table.
  CALVE_TRY(remove_folders(connection, entry.name));
  CALVE_TRY(put_folders(connection, entry.name, entry.pointer.folders));
  return mark_namespace(connection, entry.name.space);
}

Result<Entry> SqlDirectory::take(SqlConnection& connection, const TableName& name, EntryKind kind) {
  // The lock makes a commit either come first, and be taken along, or fail.
  CALVE_TRY(connection.run(
      fmt::format("UPDATE iceberg_tables SET metadata_location = metadata_location WHERE {}", is_named),
      {catalog_, name.space, name.name}));
  const bool is_locked = connection.changed_rows() > 0;
  std::vector<Entry> found = CALVE_TRY(select(connection, is_named, {catalog_, name.space, name.name}));
  if (!is_locked || found.empty() || found.front().kind != kind) return no_such_table(name);
  CALVE_TRY(connection.run(fmt::format("DELETE FROM iceberg_tables WHERE {}", is_named),
                           {catalog_, name.space, name.name}));
  CALVE_TRY(remove_folders(connection, name));
  // A namespace that only this implied outlives it too.
  CALVE_TRY(mark_namespace(connection, name.space));
  return std::move(found.front());
}

Result<> SqlDirectory::put_folders(SqlConnection& connection, const TableName& name,
                                   std::span<const std::string> folders) {
  for (const std::string& folder : folders) {
    CALVE_TRY(
        connection.run("INSERT INTO calve_table_folders_v1 VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING",
                       {catalog_, name.space, name.name, folder}));
  }
  return {};
}

Result<> SqlDirectory::remove_folders(SqlConnection& connection, const TableName& name) {
  if (!CALVE_TRY(layout_.parts(connection)).has_own_tables) return {};
  CALVE_TRY(connection.run(fmt::format("DELETE FROM calve_table_folders_v1 WHERE {}", is_named),
                           {catalog_, name.space, name.name}));
  return {};
}

Result<> SqlDirectory::insert(const Entry& entry) {
  return in_transaction([&](SqlConnection& connection) { return put(connection, entry); },
                        !entry.pointer.folders.empty());
}

Result<> SqlDirectory::remove(const TableName& name, EntryKind kind, const std::string& location) {
  return in_transaction([&](SqlConnection& connection) -> Result<> {
    const Entry taken = CALVE_TRY(take(connection, name, kind));
    return location.empty() || location == taken.pointer.location ? Result<>() : table_moved(name);
  });
}

Result<> SqlDirectory::rename(const TableName& from, const TableName& to, EntryKind kind) {
  return in_transaction([&](SqlConnection& connection) -> Result<> {
    Entry entry = CALVE_TRY(take(connection, from, kind));
    entry.name = to;
    return put(connection, entry);
  });
}

Result<> SqlDirectory::add_folders(const TableName& name, std::span<const std::string> folders) {
  return in_transaction([&](SqlConnection& connection) { return put_folders(connection, name, folders); },
                        /*needs_own_tables=*/true);
}

Result<> SqlDirectory::drop(const TableName& name, Instant now, bool is_to_be_purged) {
  const auto work = [&](SqlConnection& connection) -> Result<> {
    const Pointer pointer = CALVE_TRY(take(connection, name, EntryKind::table)).pointer;
    CALVE_TRY(connection.run(
        "INSERT INTO calve_dropped_tables_v1 VALUES (?1, ?2, ?3, CAST(?4 AS BIGINT), ?5, ?6, ?7)",
        {catalog_, name.space, name.name, std::to_string(epoch_micros(now)), pointer.location,
         fmt::to_string(fmt::join(pointer.folders, "\n")), is_to_be_purged ? "true" : "false"}));
    return {};
  };
  return in_transaction(work, /*needs_own_tables=*/true);
}

Result<std::vector<DroppedTable>> SqlDirectory::dropped_tables() {
  return pool_.with_connection([&](SqlConnection& connection) -> Result<std::vector<DroppedTable>> {
    std::vector<DroppedTable> tables;
    if (!CALVE_TRY(layout_.parts(connection)).has_own_tables) return tables;
    for (const Row& row : CALVE_TRY(connection.run(
             "SELECT table_namespace, table_name, metadata_location, folders, dropped_at_us, purge_requested "
             "FROM calve_dropped_tables_v1 WHERE catalog_name = ?1 ORDER BY dropped_at_us",
             {catalog_}))) {
      const Pointer pointer{row[2], row[3].empty() ? std::vector<std::string>() : split(row[3], '\n')};
      tables.push_back({{{row[0], row[1]}, EntryKind::table, pointer},
                        from_epoch_micros(parse_number<int64_t>(row[4]).value_or(0)),
                        row[5] != "false",
                        row[5] == "begun"});
    }
    return tables;
  });
}

// The statement ends where a condition may follow.
Result<> SqlDirectory::change_dropped(SqlConnection& connection, std::string_view statement,
                                      const DroppedTable& dropped) {
  const TableName& name = dropped.entry.name;
  CALVE_TRY(connection.run(fmt::format("{} {} AND dropped_at_us = CAST(?4 AS BIGINT)", statement, is_named),
                           {catalog_, name.space, name.name, std::to_string(epoch_micros(dropped.time))}));
  if (connection.changed_rows() == 0)
    return fail(ErrorKind::not_found, "{} has been brought back or given up meanwhile", name);
  return {};
}

Result<> SqlDirectory::restore(const DroppedTable& dropped, const TableName& name) {
  return in_transaction([&](SqlConnection& connection) {
    constexpr auto removal = "DELETE FROM calve_dropped_tables_v1 WHERE purge_requested <> 'begun' AND";
    return change_dropped(connection, removal, dropped).and_then([&] {
      return put(connection, {name, EntryKind::table, dropped.entry.pointer});
    });
  });
}

Result<> SqlDirectory::begin_purge(const DroppedTable& dropped) {
  return in_transaction([&](SqlConnection& connection) {
    return change_dropped(connection, "UPDATE calve_dropped_tables_v1 SET purge_requested = 'begun' WHERE",
                          dropped);
  });
}

Result<> SqlDirectory::forget(const DroppedTable& dropped) {
  return in_transaction([&](SqlConnection& connection) {
    return change_dropped(connection, "DELETE FROM calve_dropped_tables_v1 WHERE", dropped);
  });
}

}  // namespace calve::catalog
