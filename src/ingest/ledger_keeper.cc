#include "ingest/ledger_keeper.h"

#include "base/log.h"
#include "base/ranges.h"

namespace calve::ingest {
namespace {

// Workers share the property, so each attempt changes it as it then is. `change` says whether it still
// applies.
void change_ledger(table::Commit& commit,
                   std::function<Result<bool>(Ledger&, const catalog::Table&)> change) {
  const auto text = std::make_shared<std::string>();
  commit.precondition = [text, change = std::move(change)](const catalog::Table& table) -> Result<bool> {
    Ledger ledger = CALVE_TRY(read_ledger(*table.metadata));
    const bool applies = CALVE_TRY(change(ledger, table));
    *text = to_json(ledger);
    return applies;
  };
  commit.extras = [text](int64_t) {
    return iceberg::TableChange{.updates = {iceberg::SetProperties{{{std::string(ledger_property), *text}}}}};
  };
}

}  // namespace

LedgerKeeper::Reading& LedgerKeeper::reading_for(const Rule& rule) {
  Reading& reading = readings_[rule];
  if (!reading.shaper) {
    reading.shaper = std::make_unique<shape::Shaper>(RuleReader::shaping_for(rule, route_->usual.shaping),
                                                     services_.registry, services_.clock);
  }
  if (const uint64_t revision = reading.shaper->revise();
      std::exchange(reading.revision, revision) != revision || !reading.reader) {
    reading.reader = std::make_shared<RuleReader>(rule, *reading.shaper);
  }
  return reading;
}

Result<std::shared_ptr<const Classifier>> LedgerKeeper::classifier_for(const catalog::Table& ledger) {
  auto classifier = std::make_shared<Classifier>(route_, CALVE_TRY(read_ledger(*ledger.metadata)),
                                                 CALVE_TRY(table::read_progress(*ledger.metadata)));
  for (const catalog::TableName& table : classifier->ledger.tables) {
    if (route_->check_is_free(table)) continue;
    return fail(ErrorKind::invalid,
                "the route feeds {}, which is also under 'tables'; give it its settings under the route's "
                "'overrides' instead",
                table);
  }
  if (decisions_ == Decisions::ignore) {
    classifier->ledger.decisions.clear();
    classifier->progress = {};
  }
  classifier->foreign_tables = foreign_tables_;
  classifier->readers[route_->rule] = reading_for(route_->rule).reader;
  for (const Decision& decision : classifier->ledger.decisions | std::views::values | std::views::join) {
    classifier->readers[decision.rule] = reading_for(decision.rule).reader;
  }
  return classifier;
}

Result<bool> LedgerKeeper::is_foreign(const catalog::TableName& name) {
  const Result<catalog::Table> table = services_.catalog.load(name);
  if (!table && table.error().is_transient()) return std::unexpected(table.error());
  if (!table) return table.error().kind != ErrorKind::not_found;
  const auto maker = table->metadata->properties.find(route_property);
  return (maker == table->metadata->properties.end() || maker->second != format_as(route_->name)) &&
         !route_->overrides.contains(name);
}

Result<catalog::Table> LedgerKeeper::fit(catalog::Table ledger, const RecordChunk& chunk, size_t begin) {
  const auto classifier = CALVE_TRY(classifier_for(ledger));
  const auto [rule, end] = classifier->rule_at(chunk, begin);
  if (rule->by != Rule::By::header) CALVE_TRY(reading_for(*rule).shaper->learn(chunk.to_decode(begin)));
  if (*rule != route_->rule) return ledger;

  std::vector<catalog::TableName> wanted;
  for (const catalog::TableName& name : reading_for(*rule).reader->read(chunk, begin, end).tables) {
    if (classifier->ledger.tables.size() + wanted.size() >= route_->tables_max) break;
    if (classifier->ledger.tables.contains(name) || classifier->refusal_of(name)) continue;
    if (CALVE_TRY(is_foreign(name))) {
      foreign_tables_.insert(name);
    } else {
      wanted.push_back(name);
    }
  }
  if (wanted.empty()) return ledger;

  table::Commit commit{.table_uuid = ledger.metadata->uuid};
  change_ledger(commit, [&](Ledger& stored, const catalog::Table&) {
    const size_t before = stored.tables.size();
    for (const catalog::TableName& name : wanted) {
      if (stored.tables.size() < route_->tables_max) stored.tables.insert(name);
    }
    return stored.tables.size() > before;
  });
  return CALVE_TRY(table::Committer(services_.catalog, ledger.name, std::move(commit), services_.clock,
                                    services_.random)
                       .run())
      .table;
}

void LedgerKeeper::record(const Batch& batch, table::Commit& commit) {
  add_all(commit.advances, batch.floors);
  change_ledger(commit,
                [decisions = batch.decisions, moves = commit.advances](
                    Ledger& ledger, const catalog::Table& table) -> Result<bool> {
                  const table::Progress before = CALVE_TRY(table::read_progress(*table.metadata));
                  for (const auto& [partition, decision] : decisions) {
                    ledger.add(partition, decision);
                    ledger.note_rule(decision.rule, before);
                  }
                  const auto after = table::apply(before, {.advances = moves}, 0);
                  if (after) ledger.trim_to(*after);
                  return after.has_value();
                });
}

}  // namespace calve::ingest
