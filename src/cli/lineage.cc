#include "service/lineage.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/time_text.h"
#include "cli/commands.h"
#include "ingest/continuity.h"
#include "service/status.h"

namespace calve::cli {
namespace {

using json = nlohmann::ordered_json;

json text_json(const std::string& text) { return text.empty() ? json() : json(text); }

json lineage_json(const service::Lineage& table) {
  json topics = json::array();
  for (const std::string& topic : service::topics_of(table.progress)) {
    const table::SourceProgress& source = table.progress.sources.at(ingest::source_of(topic));
    json partitions = json::array();
    for (const auto& [index, partition] : source.partitions) {
      partitions.push_back({{"partition", index},
                            {"next_offset", partition.position.next},
                            {"records", partition.outcomes.total()}});
    }
    const auto id_of = [&](const char* key) {
      return text_json(source.identity.contains(key) ? source.identity.at(key) : "");
    };
    topics.push_back({{"name", topic},
                      {"cluster_id", id_of("cluster-id")},
                      {"topic_id", id_of("topic-id")},
                      {"partitions", partitions}});
  }
  json schemas = json::array();
  for (const shape::Version& version : table.schemas.versions) {
    if (version.id.empty()) continue;
    schemas.push_back({{"id", version.id},
                       {"name", version.name},
                       {"subject", table.schemas.lineages[version.lineage].name}});
  }
  json inputs = json::array();
  for (const auto& [name, snapshot_id] : table.inputs) {
    inputs.push_back(
        {{"name", name}, {"snapshot", snapshot_id ? json(fmt::to_string(*snapshot_id)) : json()}});
  }
  const auto complete_through = table.progress.complete_through;
  return {{"name", format_as(table.name)},
          {"owner", text_json(table.owner)},
          {"description", text_json(table.description)},
          {"topics", topics},
          {"schemas", schemas},
          {"tables", inputs},
          {"sql", text_json(table.logic.sql)},
          {"engine", text_json(table.logic.engine)},
          {"masks", table.logic.masks},
          {"expectations", table.logic.expectations},
          {"complete_through", complete_through ? json(format_instant(*complete_through)) : json()}};
}

void print_lineage(const json& table) {
  const auto print = [](std::string_view label, const json& text) {
    if (text.is_null()) return;
    for (const std::string& line : split(trim(text.get<std::string>()), '\n'))
      fmt::print("  {:12} {}\n", std::exchange(label, ""), printable(line));
  };
  const auto text = [](const json& value) {
    return value.is_string() ? value.get<std::string>() : value.dump();
  };
  fmt::print("{}\n", text(table["name"]));
  for (const char* key : {"owner", "description"}) print(key, table[key]);
  for (const json& topic : table["topics"]) {
    std::vector<std::string> offsets;
    for (const json& each : topic["partitions"])
      offsets.push_back(text(each["partition"]) + ":" + text(each["next_offset"]));
    print("topic", fmt::format("{}, up to offsets {}", text(topic["name"]), fmt::join(offsets, " ")));
  }
  for (const json& schema : table["schemas"])
    print("schema", fmt::format("{} {}", text(schema["id"]), text(schema["name"])));
  for (const json& input : table["tables"]) {
    print("table", text(input["name"]) +
                       (input["snapshot"].is_null() ? "" : " at snapshot " + text(input["snapshot"])));
  }
  for (const auto& [key, label] : {std::pair("masks", "mask"), std::pair("expectations", "expects")}) {
    for (const auto& [name, action] : table[key].items())
      print(label, fmt::format("{}: {}", name, text(action)));
  }
  for (const char* key : {"engine", "sql"}) print(key, table[key]);
}

}  // namespace

Result<> lineage(const service::Overrides& overrides, const std::string& table, bool as_json) {
  json tables = json::array();
  for (const service::Lineage& each :
       CALVE_TRY(service::read_lineage(CALVE_TRY(service::load_config(overrides)), table)))
    tables.push_back(lineage_json(each));
  if (as_json) {
    fmt::print("{}\n", json{{"tables", tables}}.dump(2, ' ', false, json::error_handler_t::replace));
  } else {
    std::ranges::for_each(tables, print_lineage);
  }
  return {};
}

}  // namespace calve::cli
