#include "service/adoption.h"

#include <deque>

#include "base/ranges.h"
#include "ingest/sample.h"
#include "ingest/table_setup.h"
#include "operations/adoption.h"
#include "service/maintenance.h"
#include "service/routes.h"
#include "service/trial.h"
#include "service/upkeep.h"
#include "shape/columns.h"
#include "table/own_table.h"

namespace calve::service {
namespace {

using ingest::TableOptions;
using operations::Adoption;
using operations::Sink;

constexpr const char* usual_control_topic = "control-iceberg";
constexpr int64_t sample_size = 200;

struct Candidate {
  enum class Need { nothing, columns, adoption };
  Need need = Need::nothing;
  Adoption adoption;
  Finding finding;

  void take(const Result<>& outcome) {
    if (!outcome && !finding.problem) finding.problem = outcome.error();
  }
  [[nodiscard]] bool is_to_be_adopted() const { return need == Need::adoption && !finding.problem; }
};

// The tables of one cluster.
class Adopter {
 public:
  Adopter(const Config& config, const ClusterConfig& cluster, const AdoptionRequest& request,
          const Warehouse& warehouse, std::shared_ptr<kafka::Cluster> connection)
      : config_(config),
        cluster_(cluster),
        request_(request),
        warehouse_(warehouse),
        connection_(std::move(connection)),
        registry_(registry::connect(cluster.registry, system_clock())) {}

  Result<> plan() {
    topics_ = CALVE_TRY(connection_->list_topics());
    for (const TableOptions& options : CALVE_TRY(chosen_tables())) {
      Candidate& candidate = candidates_.emplace_back(
          Candidate{.adoption = {options},
                    .finding = {fmt::format("{} {}", options.route ? "route" : "table", options.name)}});
      candidate.take(look_at(candidate));
    }
    for (auto& [sink, adoptions] : group_by_sink())
      CALVE_TRY(operations::plan_adoptions(adoptions, environment()));
    for (Candidate& candidate : candidates_) {
      candidate.take(candidate.adoption.verdict);
      if (candidate.need != Candidate::Need::nothing && !candidate.finding.problem)
        candidate.take(describe(candidate));
    }
    return {};
  }

  // A route comes after its tables, and only if they all went well.
  void carry_out() {
    for (Candidate& candidate : candidates_) {
      const Adoption& adoption = candidate.adoption;
      if (adoption.options.route && has_problems())
        candidate.take(fail(ErrorKind::conflict, "it waits for its tables; run `calve adopt` again"));
      if (candidate.need == Candidate::Need::columns) {
        candidate.take(
            ingest::set_up(warehouse_.catalog(), adoption.table, adoption.options).transform([](const auto&) {
            }));
      }
      if (candidate.is_to_be_adopted()) candidate.take(operations::adopt(adoption, environment()));
    }
  }

  [[nodiscard]] bool has_problems() const {
    return std::ranges::any_of(
        candidates_, [](const Candidate& candidate) { return candidate.finding.problem.has_value(); });
  }
  [[nodiscard]] const std::deque<Candidate>& candidates() const { return candidates_; }

 private:
  [[nodiscard]] ingest::Environment environment() const {
    return warehouse_.environment(*connection_, *registry_);
  }

  [[nodiscard]] bool is_chosen(const TableOptions& table) const {
    const auto route = table.properties.find(ingest::route_property);
    return request_.tables.empty() ||
           std::ranges::any_of(request_.tables, [&](const catalog::TableName& name) {
             return name == table.name ||
                    (route != table.properties.end() && route->second == format_as(name));
           });
  }

  Result<std::vector<TableOptions>> chosen_tables() {
    std::vector<TableOptions> tables;
    if (!cluster_.patterns.empty())
      tables = CALVE_TRY(ingest::find_tables(cluster_.patterns, *connection_, warehouse_.catalog())).tables;
    std::erase_if(tables, [&](const TableOptions& table) { return !is_chosen(table); });
    for (const TableOptions& table : cluster_.tables) {
      if (!is_chosen(table)) continue;
      for (const catalog::TableName& name :
           table.route ? CALVE_TRY(warehouse_.catalog().list()) : std::vector<catalog::TableName>()) {
        if (table.route->rule.table.may_give(name) && table.route->check_is_free(name) &&
            !name.name.ends_with(ingest::dead_letter_suffix)) {
          tables.push_back(table.route->options_for(name, table.topics));
        }
      }
      tables.push_back(table);
    }
    return tables;
  }

  Result<> look_at(Candidate& candidate) const {
    Adoption& adoption = candidate.adoption;
    Notes& notes = candidate.finding.notes;
    const Result<catalog::Table> table = warehouse_.catalog().load(adoption.options.name);
    if (!table && table.error().kind == ErrorKind::not_found) {
      if (adoption.options.route) candidate.need = Candidate::Need::adoption;
      if (!adoption.options.route)
        notes.emplace_back("there is no such table to adopt; `calve run` would create it");
      return {};
    }
    const iceberg::TableMetadata& metadata = *CALVE_TRY(table).metadata;
    const bool is_fed = CALVE_TRY(table::read_progress(metadata)).sequence > 0;
    if (adoption.options.route) {
      if (!is_fed) candidate.need = Candidate::Need::adoption;
    } else if (!is_fed ||
               (request_.adds_columns && !metadata.flag_property(shape::own_columns_property, true))) {
      candidate.need = is_fed ? Candidate::Need::columns : Candidate::Need::adoption;
      adoption.table = *table;
      if (!table::is_own_table(metadata)) {
        adoption.options.properties[std::string(shape::own_columns_property)] =
            request_.adds_columns ? "true" : "false";
      }
    }
    if (is_fed) notes.emplace_back("Calve feeds it already");
    if (is_fed || adoption.options.route) return {};
    CALVE_TRY(metadata.check_writable());
    return find_sink(adoption);
  }

  Result<> find_sink(Adoption& adoption) const {
    const std::set<Sink> all = operations::sinks_of(*adoption.table.metadata, topics_);
    std::set<Sink> sinks = all;
    std::erase_if(sinks, [&](const Sink& sink) {
      return (!request_.group.empty() && sink.group != request_.group) ||
             (!request_.control_topic.empty() && sink.control_topic != request_.control_topic);
    });
    if (sinks.size() == 1) adoption.sink = *sinks.begin();
    if (sinks.size() == 1 || all.empty()) return {};
    const auto groups = all | std::views::transform(
                                  [](const Sink& sink) { return sink.group + " on " + sink.control_topic; });
    return fail(ErrorKind::invalid, "it was written by {}; name one with --group and --control-topic",
                fmt::join(groups, " and "));
  }

  // What has no sink in its history has the one that the flags name, or that the rest of its route has.
  std::map<Sink, std::vector<Adoption*>> group_by_sink() {
    const auto family_of = [](const TableOptions& table) {
      return table.is_routed ? table.properties.find(ingest::route_property)->second : format_as(table.name);
    };
    std::map<std::string, std::set<Sink>> by_family;
    for (const Candidate& candidate : candidates_) {
      const Adoption& adoption = candidate.adoption;
      if (!adoption.sink.group.empty()) by_family[family_of(adoption.options)].insert(adoption.sink);
    }
    std::map<Sink, std::vector<Adoption*>> groups;
    for (Candidate& candidate : candidates_) {
      if (!candidate.is_to_be_adopted()) continue;
      Sink& sink = candidate.adoption.sink;
      if (const std::set<Sink>& others = by_family[family_of(candidate.adoption.options)];
          sink.group.empty() && others.size() == 1)
        sink = *others.begin();
      if (sink.group.empty()) {
        sink = {request_.control_topic.empty() ? usual_control_topic : request_.control_topic,
                request_.group};
      }
      if (sink.group.empty()) {
        candidate.take(fail(
            ErrorKind::invalid,
            "its history does not name the sink; give the connector's group, as in --group connect-NAME"));
      } else {
        groups[sink].push_back(&candidate.adoption);
      }
    }
    return groups;
  }

  Result<> describe(Candidate& candidate) const {
    const Adoption& adoption = candidate.adoption;
    const TableOptions& options = adoption.options;
    Notes& notes = candidate.finding.notes;
    std::map<std::string, std::pair<std::vector<int64_t>, int64_t>> topics;
    for (const ingest::OffsetMove& start : adoption.starts) {
      auto& [offsets, unread] = topics[start.partition.topic];
      offsets.push_back(start.to.next);
      unread += std::max<int64_t>(start.bounds.stable_end - start.to.next, 0);
    }
    for (const auto& [name, topic] : topics) {
      notes.push_back(fmt::format("{} topic {} where the group {} stopped, at offsets {}: {} to read",
                                  tense("resume"), name, adoption.sink.group, fmt::join(topic.first, ", "),
                                  format_count(topic.second)));
    }
    if (!adoption.files.empty()) {
      const int64_t rows = std::ranges::fold_left(
          adoption.files | std::views::transform(&iceberg::DataFile::record_count), int64_t{0}, std::plus());
      notes.push_back(fmt::format("{} {} with {}, which the sink wrote and had not committed", tense("add"),
                                  format_count(std::ssize(adoption.files), "file"),
                                  format_count(rows, "row")));
    }
    if (adoption.table.metadata) {
      Notes changes;
      CALVE_TRY(note_setup(*adoption.table.metadata, options, changes));
      for (const std::string& change : changes)
        notes.push_back(change.starts_with("would ") ? tense(change.substr(6)) : change);
      const std::vector<maintain::Options> routed = upkeep_of_routed(config_, options);
      Notes upkeep;
      CALVE_TRY(check_upkeep(warehouse_,
                             upkeep_for(options.name, routed.empty() ? config_.maintained : routed), upkeep));
      add_all(notes, upkeep);
    }
    if (!request_.dry_run || options.is_routed) return {};
    // The sink converts values in ways of its own, which only records can show.
    const ingest::TopicMap surveyed =
        CALVE_TRY(ingest::require(CALVE_TRY(connection_->survey(options.topics)), options.topics));
    return try_records(options,
                       CALVE_TRY(ingest::read_sample(*connection_, surveyed, sample_size, system_clock())),
                       std::nullopt, environment(), notes);
  }

  [[nodiscard]] std::string tense(std::string_view action) const {
    return fmt::format("{} {}", request_.dry_run ? "would" : "is to", action);
  }

  const Config& config_;
  const ClusterConfig& cluster_;
  const AdoptionRequest& request_;
  const Warehouse& warehouse_;
  std::shared_ptr<kafka::Cluster> connection_;
  std::shared_ptr<registry::Registry> registry_;
  std::vector<std::string> topics_;
  std::deque<Candidate> candidates_;
};

}  // namespace

Result<std::vector<Finding>> adopt(const Config& config, const AdoptionRequest& request) {
  const Warehouse warehouse = CALVE_TRY(Warehouse::open(
      config, request.dry_run ? Warehouse::IfMissing::look_empty : Warehouse::IfMissing::create));
  std::deque<Adopter> adopters;
  for (const ClusterConfig& cluster : config.clusters | std::views::values) {
    CALVE_TRY(adopters.emplace_back(config, cluster, request, warehouse, CALVE_TRY(connect(cluster))).plan());
  }
  for (const catalog::TableName& name : request.tables) {
    const auto has_it = [&](const Adopter& adopter) {
      return std::ranges::any_of(adopter.candidates(), [&](const Candidate& candidate) {
        return candidate.adoption.options.name == name;
      });
    };
    const bool is_route = std::ranges::any_of(
        config.routes, [&](const RouteConfig& route) { return route.options->name == name; });
    if (!is_route && std::ranges::none_of(adopters, has_it))
      return fail(ErrorKind::invalid, "the configuration has no table or route {} that reads a topic", name);
  }
  const bool goes_ahead = !request.dry_run && std::ranges::none_of(adopters, &Adopter::has_problems);
  std::vector<Finding> findings;
  for (Adopter& adopter : adopters) {
    if (goes_ahead) adopter.carry_out();
    for (const Candidate& candidate : adopter.candidates()) {
      Finding& finding = findings.emplace_back(candidate.finding);
      if (!request.dry_run && candidate.is_to_be_adopted())
        finding.notes.emplace_back(goes_ahead ? "adopted" : "not adopted, as another table cannot be");
    }
  }
  if (findings.empty()) {
    return fail(ErrorKind::invalid,
                "there is nothing to adopt; list the tables with their topics in calve.yaml, or pass --topic "
                "and --table");
  }
  return findings;
}

}  // namespace calve::service
