#include "models/testing/model_lake.h"

#include <algorithm>
#include <sstream>

#include "base/testing/support.h"
#include "base/text.h"
#include "base/units.h"
#include "sql/sandbox.h"

namespace calve::models::testing {
namespace {

using calve::testing::must;

Rows run(catalog::Catalog& catalog, const std::string& query) {
  std::ostringstream out;
  must(sql::run_query(catalog, query, {.format = sql::OutputFormat::jsonl}, out));
  Rows rows;
  for (const std::string& line : split(out.str(), '\n')) {
    if (!line.empty()) rows.push_back(nlohmann::json::parse(line));
  }
  std::ranges::sort(rows, {}, [](const nlohmann::json& row) { return row.dump(); });
  return rows;
}

}  // namespace

Result<Model> ModelLake::parse(std::string_view name, std::string sql, std::string time_zone) {
  sql::Sandbox parser;
  sql::Connection connection = must(parser.connect());
  return Model::parse(
      connection,
      {must(catalog::TableName::parse(name)), {std::move(sql), "calve.yaml", 10}, std::move(time_zone)});
}

Environment ModelLake::environment() { return {*catalog, clock, random, 128_MiB}; }

Rows ModelLake::rows(const Model& model) const {
  return run(*catalog, fmt::format("from {}", model.options.name));
}

Rows ModelLake::from_scratch(const Model& model) const { return run(*catalog, model.options.sql.text); }

}  // namespace calve::models::testing
