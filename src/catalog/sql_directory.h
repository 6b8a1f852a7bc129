#pragma once

#include <map>
#include <optional>
#include <set>

#include "catalog/connection_pool.h"
#include "catalog/pointer_store.h"
#include "catalog/sql_layout.h"

namespace calve::catalog {

// Tables and views share their names.
enum class EntryKind { table, view };

struct Entry {
  TableName name;
  EntryKind kind = EntryKind::table;
  Pointer pointer;

  // The folder that it lives in, as far as its pointer shows.
  [[nodiscard]] std::string home() const;
};

struct DroppedTable {
  Entry entry;
  Instant time;
  bool is_to_be_purged = false;
  bool is_being_purged = false;  // Some of its files may have gone.
};

// The names in a database of Iceberg's standard SQL layout, which PyIceberg and Java open directly.
// Thread-safe, and each change is atomic. A table or view that is not there is `not_found`, and a name that
// is taken is `already_exists`.
class SqlDirectory final : public PointerStore {
 public:
  // The width of the standard columns.
  static constexpr size_t name_bytes_max = 255;
  static constexpr size_t value_bytes_max = 1000;

  SqlDirectory(std::string catalog_name, Connect connect, ptrdiff_t connections_max)
      : catalog_(std::move(catalog_name)), pool_(std::move(connect), connections_max) {}

  // Whether the database has a catalog, after making one if that is asked for.
  Result<bool> prepare(bool create_if_missing);

  Result<Pointer> get(const TableName& name) override;
  Result<> insert(const TableName& name, const Pointer& pointer,
                  const iceberg::TableMetadata& /*metadata*/) override {
    return insert({name, EntryKind::table, pointer});
  }
  Result<> move(std::span<const PointerMove> moves) override;
  Result<> remove(const TableName& name) override { return remove(name, EntryKind::table); }
  Result<std::vector<TableName>> list() override;
  Result<bool> is_occupied(const std::string& folder) override;
  Result<> add_folders(const TableName& name, std::span<const std::string> folders) override;

  Result<std::optional<Entry>> find(const TableName& name);
  // Sorted by name. With a namespace, only those directly in it.
  Result<std::vector<Entry>> entries(const std::optional<std::string>& space = std::nullopt);
  Result<> insert(const Entry& entry);
  // With a location, it is a `conflict` to point anywhere else.
  Result<> remove(const TableName& name, EntryKind kind, const std::string& location = "");
  Result<> rename(const TableName& from, const TableName& to, EntryKind kind);

  // Removes the table, and keeps a record by which it can be brought back.
  Result<> drop(const TableName& name, Instant now, bool is_to_be_purged);
  // Oldest first.
  Result<std::vector<DroppedTable>> dropped_tables();
  // It fails with `not_found` after either of the next two, and they do after it.
  Result<> restore(const DroppedTable& dropped, const TableName& name);
  Result<> begin_purge(const DroppedTable& dropped);
  Result<> forget(const DroppedTable& dropped);

  // With those that only a table, or a namespace within them, implies.
  Result<std::set<std::string>> namespaces();
  // Nothing if there is no such namespace.
  Result<std::optional<iceberg::Properties>> namespace_properties(const std::string& space);
  // False if it was there already.
  Result<bool> create_namespace(const std::string& space, const iceberg::Properties& properties);
  Result<> change_namespace(const std::string& space, const iceberg::Properties& updates,
                            std::span<const std::string> removals);
  // Or `conflict`, if there is anything in it.
  Result<> drop_namespace(const std::string& space);

 private:
  template <typename Work>
  Result<> in_transaction(const Work& work, bool needs_own_tables = false) {
    return pool_.with_connection([&](SqlConnection& connection) -> Result<> {
      if (needs_own_tables) CALVE_TRY(layout_.complete(connection));
      CALVE_TRY(connection.begin(/*creates_tables=*/false));
      CALVE_TRY(work(connection));
      CALVE_TRY(connection.run("COMMIT"));
      return {};
    });
  }

  Result<std::vector<Entry>> select(SqlConnection& connection, std::string_view condition,
                                    SqlConnection::Arguments arguments);
  Result<> put(SqlConnection& connection, const Entry& entry);
  Result<Entry> take(SqlConnection& connection, const TableName& name, EntryKind kind);
  Result<> put_folders(SqlConnection& connection, const TableName& name,
                       std::span<const std::string> folders);
  Result<> remove_folders(SqlConnection& connection, const TableName& name);
  Result<> change_dropped(SqlConnection& connection, std::string_view statement, const DroppedTable& dropped);
  Result<> mark_namespace(SqlConnection& connection, const std::string& space);
  Result<> put_properties(SqlConnection& connection, const std::string& space,
                          const iceberg::Properties& properties);
  Result<bool> has_content(SqlConnection& connection, const std::string& space);

  std::string catalog_;
  ConnectionPool pool_;
  SqlLayout layout_;
};

}  // namespace calve::catalog
