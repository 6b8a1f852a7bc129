#include "service/testing/delta_check.h"

#include "base/testing/support.h"
#include "delta/testing/reader.h"
#include "table/testing/rows.h"

namespace calve::service::testing {

using calve::testing::must;

void check_delta(ingest::testing::Simulation& world, const catalog::TableName& name, bool is_current) {
  SCOPED_TRACE(fmt::format("the Delta log of {}", name));
  const catalog::Table table = world.load(name);
  const auto versions = delta::testing::read_versions(table);
  std::vector<nlohmann::json> rows;
  if (is_current) {
    rows = world.rows(name);
    ASSERT_TRUE(rows.empty() || !versions.empty());
  }
  const iceberg::Field* id = table.metadata->schema().find("id");
  if (versions.empty() || id == nullptr) return;
  const delta::testing::ReadVersion& head = versions.rbegin()->second;
  if (!is_current) {
    // Another engine's expiry spares no file for Delta, so a version counts only while its snapshot lasts.
    const auto origin = head.entry.info.origin.value().snapshot_id;
    const iceberg::Snapshot* snapshot = origin ? table.metadata->find_snapshot(*origin) : nullptr;
    if (snapshot == nullptr) return;
    // The log is read here by the present columns, which a rebuild makes anew.
    const iceberg::Field* id_then = table.metadata->find_schema(snapshot->schema_id.value())->find("id");
    if (id_then == nullptr || id_then->id != id->id) return;
    rows = table::testing::read_rows(must(table::Version::named(table, fmt::to_string(*origin))));
  }
  std::vector<int64_t> ids;
  ids.reserve(rows.size());
  for (const nlohmann::json& row : rows) ids.push_back(row["id"]);
  std::ranges::sort(ids);
  EXPECT_EQ(delta::testing::read_ids(table, head.state), ids);
}

}  // namespace calve::service::testing
