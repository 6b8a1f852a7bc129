#pragma once

#include "catalog/catalog.h"
#include "table/progress.h"

namespace calve::operations {

// The tables that may hold what some tables' records held, by what the catalog's tables say of themselves.
struct ErasureScope {
  static Result<ErasureScope> of(catalog::Catalog& catalog, std::span<const catalog::TableName> named);

  struct Target {
    enum class Test {
      condition,  // A named table, its history or its archive.
      text,       // Their dead letters.
      origin,     // It has the same records, perhaps without the condition's columns.
    };
    catalog::Table table;
    Test test;
    bool is_named = false;
  };

  // For the same named tables, as the catalog is now.
  [[nodiscard]] Result<ErasureScope> anew(catalog::Catalog& catalog) const;
  // The tables of its targets that the other lacks.
  [[nodiscard]] std::vector<catalog::TableName> beyond(const ErasureScope& other) const;
  // Those of its table, by the names that a condition has for them.
  [[nodiscard]] Result<std::vector<iceberg::Field>> columns_of(const Target& target) const;

  std::vector<Target> targets;             // Each after the table that feeds it.
  std::vector<catalog::TableName> models;  // Computed from those, or from one another.
  table::Sources sources;                  // The named tables' topics, as far as any target has read them.
  std::vector<std::string> leftovers;      // A sentence for each place that is out of reach.
};

}  // namespace calve::operations
