#pragma once

#include "iceberg/table_change.h"

namespace calve::iceberg {

// A table as its creator describes it. The ids in it only say which field a partition or sort field means.
struct TableDefinition {
  Schema schema;
  PartitionSpec spec;
  SortOrder order;
  Properties properties;
};

// An empty table, whose fields get fresh ids from `first_field_id` up.
Result<TableMetadata> define_table(std::string uuid, std::string location, TableDefinition definition,
                                   Instant now, FieldId first_field_id = FieldId{1});

// The table that these updates make out of nothing, as when a staged creation is committed.
Result<TableMetadata> table_from(std::span<const Update> updates, std::string usual_uuid,
                                 std::string usual_location, Instant now);

}  // namespace calve::iceberg
