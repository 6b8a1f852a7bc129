#pragma once

#include <functional>

#include "avro/schema.h"
#include "catalog/catalog.h"
#include "iceberg/data_file.h"
#include "kafka/cluster.h"

// The sink's control topic. Each event is two marker bytes, its Avro schema, and a record of that schema.
namespace calve::operations {

// Visits the committed records from `starts` to the end of each partition.
Result<> read_to_end(kafka::Cluster& cluster, const kafka::Positions& starts, Clock& clock,
                     const std::function<Result<>(const kafka::Partition&, const kafka::Record&)>& visit);

// A task's word that it has written files for a table. It points into the event and its reader.
struct Announcement {
  // Those that have rows.
  [[nodiscard]] Result<std::vector<iceberg::DataFile>> data_files(
      const iceberg::TableMetadata& metadata) const;

  std::string group;
  catalog::TableName table;
  std::string table_uuid;  // Empty if the sink is too old to say.
  bool has_delete_files = false;
  const avro::Type* files_type = nullptr;
  std::string_view files;
};

class SinkEventReader {
 public:
  // Nothing for an event of another kind. One that is not the sink's is `corrupt`.
  Result<std::optional<Announcement>> read(std::string_view event);

 private:
  std::map<std::string, avro::Schema, std::less<>> schemas_;
};

}  // namespace calve::operations
