#include "ingest/ledger.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "base/ranges.h"
#include "ingest/continuity.h"

namespace calve::ingest {
namespace {

using nlohmann::json;
using Run = std::pair<int64_t, int64_t>;

constexpr int ledger_version = 1;
constexpr auto rule_kinds = std::to_array<std::string_view>({"field", "header", "record-type"});

Result<Rule> rule_of(const json& stored) {
  const auto* kind = std::ranges::find(rule_kinds, stored.at("by").get<std::string>());
  if (kind == rule_kinds.end())
    return fail(ErrorKind::unsupported, "{} was written by a newer Calve; upgrade", ledger_property);
  return Rule{static_cast<Rule::By>(kind - rule_kinds.begin()), stored.at("name"),
              CALVE_TRY(NameTemplate::parse(stored.at("table").get<std::string>(),
                                            std::array{std::string("value")}))};
}

json rule_to_json(const Rule& rule) {
  return {
      {"by", rule_kinds.at(std::to_underlying(rule.by))}, {"name", rule.name}, {"table", rule.table.text()}};
}

}  // namespace

std::string decided_source_of(std::string_view topic) { return std::string("routed:").append(topic); }

void Decision::add_unroutable(int64_t offset) {
  if (unroutable.empty() || unroutable.back().second != offset) unroutable.emplace_back(offset, offset);
  unroutable.back().second = offset + 1;
}

bool Decision::is_unroutable(int64_t offset) const {
  const auto run = std::ranges::upper_bound(unroutable, offset, {}, &Run::second);
  return run != unroutable.end() && run->first <= offset;
}

const Decision* Ledger::find(const kafka::Partition& partition, int64_t offset) const {
  const auto found = decisions.find(partition);
  if (found == decisions.end()) return nullptr;
  const auto decision = std::ranges::upper_bound(found->second, offset, {}, &Decision::end);
  return decision != found->second.end() && decision->begin <= offset ? &*decision : nullptr;
}

void Ledger::add(const kafka::Partition& partition, const Decision& decision) {
  std::vector<Decision>& made = decisions[partition];
  if (made.empty() || made.back().end != decision.begin || made.back().rule != decision.rule) {
    made.push_back(decision);
  } else {
    made.back().end = decision.end;
    add_all(made.back().unroutable, decision.unroutable);
  }
}

void Ledger::note_rule(const Rule& rule, const table::Progress& progress) {
  if (std::exchange(latest_rule, rule).value_or(rule) == rule) return;
  for (const std::string& source : progress.sources | std::views::keys) {
    const std::optional<std::string> topic = topic_of(source);
    const auto decided = topic ? progress.sources.find(decided_source_of(*topic)) : progress.sources.end();
    if (!topic || decided == progress.sources.end()) continue;
    for (const auto& [index, partition] : decided->second.partitions)
      latest_rule_since[{*topic, index}] = partition.position.next;
  }
}

void Ledger::trim_to(const table::Progress& progress) {
  for (auto& [partition, since] : latest_rule_since)
    since = std::min(since, progress.position(decided_source_of(partition.topic), partition.index).next);
  std::erase_if(latest_rule_since, [](const auto& entry) { return entry.second == 0; });
  for (auto& [partition, made] : decisions) {
    const int64_t floor = progress.position(source_of(partition.topic), partition.index).next;
    const int64_t decided = progress.position(decided_source_of(partition.topic), partition.index).next;
    for (Decision& decision : made) {
      decision.begin = std::max(decision.begin, floor);
      decision.end = std::min(decision.end, decided);
      for (Run& run : decision.unroutable)
        run = {std::max(run.first, decision.begin), std::min(run.second, decision.end)};
      std::erase_if(decision.unroutable, [](const Run& run) { return run.first >= run.second; });
    }
    std::erase_if(made, [](const Decision& decision) { return decision.begin >= decision.end; });
  }
}

size_t Ledger::unroutable_runs() const {
  size_t runs = 0;
  for (const Decision& decision : decisions | std::views::values | std::views::join)
    runs += decision.unroutable.size();
  return runs;
}

Result<Ledger> read_ledger(const iceberg::TableMetadata& table) try {
  Ledger ledger;
  const auto property = table.properties.find(ledger_property);
  if (property == table.properties.end()) return ledger;
  const json stored = json::parse(property->second);
  if (stored.at("version") != ledger_version) {
    return fail(ErrorKind::unsupported, "{} was written by a newer Calve; upgrade", ledger_property);
  }
  for (const json& name : stored.at("tables"))
    ledger.tables.insert(CALVE_TRY(catalog::TableName::parse(name.get<std::string>())));
  std::vector<Rule> rules;
  for (const json& rule : stored.at("rules")) rules.push_back(CALVE_TRY(rule_of(rule)));
  for (const json& entry : stored.at("decisions")) {
    const size_t rule = entry.at("rule");
    if (rule >= rules.size())
      return fail(ErrorKind::corrupt, "the table property {} lacks one of its rules", ledger_property);
    ledger.add({entry.at("topic"), entry.at("partition")},
               {entry.at("begin"), entry.at("end"), rules[rule], entry.at("unroutable")});
  }
  if (stored.contains("latest-rule")) ledger.latest_rule = CALVE_TRY(rule_of(stored["latest-rule"]));
  for (const json& entry : stored.value("latest-rule-since", json::array()))
    ledger.latest_rule_since[{entry.at(0), entry.at(1)}] = entry.at(2);
  ledger.trim_to(CALVE_TRY(table::read_progress(table)));
  return ledger;
} catch (const json::exception& error) {
  return fail(ErrorKind::corrupt, "the table property {} is damaged: {}", ledger_property, error.what());
}

std::string to_json(const Ledger& ledger) {
  json stored{{"version", ledger_version},
              {"tables", json::array()},
              {"rules", json::array()},
              {"decisions", json::array()}};
  for (const catalog::TableName& table : ledger.tables) stored["tables"].push_back(format_as(table));
  std::map<Rule, size_t> rules;
  for (const auto& [partition, made] : ledger.decisions) {
    for (const auto& [begin, end, rule, unroutable] : made) {
      const auto [known, is_new] = rules.emplace(rule, rules.size());
      if (is_new) stored["rules"].push_back(rule_to_json(rule));
      stored["decisions"].push_back({{"topic", partition.topic},
                                     {"partition", partition.index},
                                     {"begin", begin},
                                     {"end", end},
                                     {"rule", known->second},
                                     {"unroutable", unroutable}});
    }
  }
  if (ledger.latest_rule) stored["latest-rule"] = rule_to_json(*ledger.latest_rule);
  for (const auto& [partition, since] : ledger.latest_rule_since)
    stored["latest-rule-since"].push_back({partition.topic, partition.index, since});
  return stored.dump();
}

}  // namespace calve::ingest
