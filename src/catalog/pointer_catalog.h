#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/clock.h"
#include "base/random.h"
#include "catalog/pointer_store.h"

namespace calve::catalog {

// Lists more folders that a table's files may be in, with commas between them.
constexpr std::string_view extra_folders_property = "calve.extra-folders";

// Every folder that the table's metadata says its files are in, but for those within another of them.
std::vector<std::string> folders_named_by(const iceberg::TableMetadata& table);

// Whether `location` is that of a metadata file, by its name.
bool is_metadata_file(std::string_view location);
// "00007-UUID.metadata.json" after a file numbered 6, or one numbered 0 after none.
std::string next_metadata_file_name(std::string_view previous_location, Random& random,
                                    bool is_zipped = false);
// `store`, kept to the pointer's folders if it has any.
std::shared_ptr<storage::ObjectStore> store_for(const Pointer& pointer,
                                                std::shared_ptr<storage::ObjectStore> store);

struct PointerCatalogOptions {
  std::string warehouse;  // A new table goes in WAREHOUSE/namespace/name.
  iceberg::FieldId first_field_id{1};
  // It keeps tables for other engines, so also those whose rows Calve could not read or write.
  bool is_for_others = false;
  bool confines_new_tables = false;  // To their own folders.
};

// A catalog that writes the metadata files itself, and commits by moving a pointer from one to the next.
class PointerCatalog final : public Catalog {
 public:
  PointerCatalog(PointerCatalogOptions options, std::shared_ptr<PointerStore> pointers,
                 std::shared_ptr<storage::ObjectStore> store, Clock& clock, Random& random);

  Result<Table> load(const TableName& name) override;
  Result<Table> create(const TableName& name, const std::vector<iceberg::Field>& fields,
                       const iceberg::Properties& properties) override;
  Result<Table> commit(const TableName& name, const iceberg::TableChange& change) override;
  Result<> drop(const TableName& name) override;
  Result<std::vector<TableName>> list() override { return pointers_->list(); }

  // Stores a new table just as it is, to be kept to `folders`.
  Result<Table> add(const TableName& name, iceberg::TableMetadata metadata,
                    std::vector<std::string> folders = {});

  using Changes = std::map<TableName, iceberg::TableChange>;
  // Sees each table's next version before it is written, and may refuse it or give the table more folders.
  using Review = std::function<Result<>(Pointer& base, const iceberg::TableMetadata& before,
                                        const iceberg::TableMetadata& after, const TableName& name)>;
  // All or none, as commit() does for one.
  Result<std::vector<Table>> commit_together(const Changes& changes, const Review& review = {});

 private:
  struct Version {
    Pointer pointer;
    std::shared_ptr<const iceberg::TableMetadata> metadata;
  };
  struct Draft {
    TableName name;
    std::string replaced;  // The location. Empty if the change has no updates.
    Version next;
    std::vector<std::string> unnamed;  // Earlier files that `next` no longer names.
  };

  Result<Version> current(const TableName& name);
  Result<Draft> draft(const TableName& name, const iceberg::TableChange& change, const Review& review);
  Result<> write(Pointer& pointer, const iceberg::TableMetadata& metadata);
  Table settle(const Draft& draft);
  void remove_quietly(const Pointer& pointer, const std::string& location);
  [[nodiscard]] Table table_of(const TableName& name, const Version& version) const;
  std::optional<Version> recall(const TableName& name);
  Version remember(const TableName& name, Version version);

  PointerCatalogOptions options_;
  std::shared_ptr<PointerStore> pointers_;
  std::shared_ptr<storage::ObjectStore> store_;
  Clock& clock_;
  Random& random_;

  // Never held during I/O. An entry is used only if the pointer still names its file, so a stale one
  // costs a read and nothing more.
  std::mutex mutex_;
  std::map<TableName, Version> cache_;
};

}  // namespace calve::catalog
