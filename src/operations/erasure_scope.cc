#include "operations/erasure_scope.h"

#include "ingest/continuity.h"
#include "ingest/dead_letters.h"
#include "ingest/ledger.h"
#include "maintain/archive.h"
#include "sql/syntax.h"
#include "table/own_table.h"
#include "table/provenance.h"

namespace calve::operations {
namespace {

using TargetTest = ErasureScope::Target::Test;

bool names_in(const catalog::Table& table, std::string_view property, const catalog::TableName& other) {
  const auto found = table.metadata->properties.find(property);
  return found != table.metadata->properties.end() && found->second == format_as(other);
}

table::Progress progress_of(const catalog::Table& table) {
  return table::read_progress(*table.metadata).value_or(table::Progress{});
}

class Scoper {
 public:
  Result<> load(catalog::Catalog& catalog) {
    for (const catalog::TableName& name : CALVE_TRY(catalog.list())) {
      Result<catalog::Table> table = catalog.load(name);
      if (!table && table.error().is_transient()) return std::unexpected(table.error());
      if (table) {
        others_.push_back(*std::move(table));
      } else if (table.error().kind != ErrorKind::not_found) {
        scope_.leftovers.push_back(fmt::format("{}, which cannot be read: {}", name, table.error().message));
      }
    }
    return {};
  }

  Result<> add_named(const catalog::Table& table) {
    if (!CALVE_TRY(table::read_provenance(table.metadata->properties)).engine.empty()) {
      return fail(ErrorKind::invalid,
                  "it is a model, which would compute the rows again; name the tables that it reads");
    }
    if (table.metadata->properties.contains(ingest::ledger_property))
      return fail(ErrorKind::invalid, "it is a route, which has no rows; name its tables");
    if (const auto feeder = table::feeder_of(*table.metadata))
      return fail(ErrorKind::invalid, "its rows come from {}; name that", *feeder);
    for (const auto& [name, source] : CALVE_TRY(table::read_progress(*table.metadata)).sources) {
      if (ingest::topic_of(name) &&
          scope_.sources.try_emplace(name, source).first->second.identity != source.identity) {
        return fail(ErrorKind::invalid,
                    "another of the tables has read another topic called {}; erase from them in turn",
                    *ingest::topic_of(name));
      }
    }
    const auto is_it = [&](const catalog::Table& other) { return other.name == table.name; };
    if (std::ranges::any_of(scope_.targets, is_it, &ErasureScope::Target::table)) return {};
    scope_.targets.push_back({table, TargetTest::condition, /*is_named=*/true});
    if (std::erase_if(others_, is_it) == 0) {
      scope_.leftovers.push_back(fmt::format(
          "any dead letters and copies of {}, which the catalog does not list; allow that, and erase again",
          table.name));
    }
    return {};
  }

  ErasureScope finish() {
    take_while_any([&](const catalog::Table& table) { return test_as_dependant(table); });
    take_while_any([&](const catalog::Table& table) {
      return shares_a_topic(table) ? TargetTest::origin : test_as_dependant(table);
    });
    for (const ErasureScope::Target& target : scope_.targets) note_positions(target.table);
    while (std::erase_if(others_, [&](const catalog::Table& table) { return take_if_model(table); }) > 0) {
    }
    for (const catalog::Table& table : others_) {
      note_if_it_joins(table);
      note_if_it_is_untraced(table);
    }
    for (const ErasureScope::Target& target : scope_.targets) {
      if (!target.is_named) note_if_it_joins(target.table);
    }
    return std::move(scope_);
  }

 private:
  void take_while_any(const std::function<std::optional<TargetTest>(const catalog::Table&)>& test_of) {
    const auto take = [&](const catalog::Table& table) {
      const std::optional<TargetTest> test = test_of(table);
      if (test) scope_.targets.push_back({table, *test});
      return test.has_value();
    };
    while (std::erase_if(others_, take) > 0) {
    }
  }

  [[nodiscard]] std::optional<TargetTest> test_as_dependant(const catalog::Table& table) const {
    const std::optional<catalog::TableName> feeder = table::feeder_of(*table.metadata);
    const bool has_letters = feeder && ingest::dead_letter_table(*feeder) == table.name;
    for (const auto& [target, test, is_named] : scope_.targets) {
      // By these, either may have been renamed.
      if (maintain::is_archive_of(table, target)) return test;
      if (table::has_letters_of(table, target)) {
        const bool has_text = test == TargetTest::condition && ingest::check_is_dead_letter_table(table);
        return has_text ? TargetTest::text : test;
      }
      const bool is_its_own = feeder == target.name || names_in(table, ingest::history_property, target.name);
      if (is_its_own || (has_letters && names_in(target, ingest::route_property, *feeder)))
        return has_letters && test == TargetTest::condition ? TargetTest::text : test;
    }
    return std::nullopt;
  }

  [[nodiscard]] table::Sources shared_sources(const catalog::Table& table) const {
    table::Sources sources = progress_of(table).sources;
    std::erase_if(sources, [&](const auto& entry) {
      return !scope_.sources.contains(entry.first) ||
             scope_.sources.at(entry.first).identity != entry.second.identity;
    });
    return sources;
  }
  [[nodiscard]] bool shares_a_topic(const catalog::Table& table) const {
    return !shared_sources(table).empty();
  }

  void note_positions(const catalog::Table& table) {
    for (const auto& [name, source] : shared_sources(table)) {
      for (const auto& [index, partition] : source.partitions) {
        int64_t& next = scope_.sources[name].partitions[index].position.next;
        next = std::max(next, partition.position.next);
      }
    }
  }

  // A table in scope that its SQL reads, if any.
  [[nodiscard]] std::optional<std::string> input_in_scope(const table::Provenance& logic) const {
    for (const std::string& input : logic.tables) {
      const auto is_it = [name = catalog::TableName::parse(input)](const catalog::TableName& other) {
        return name && sql::is_same_name(*name, other);
      };
      if (std::ranges::any_of(scope_.models, is_it) ||
          std::ranges::any_of(scope_.targets, is_it, [](const auto& target) { return target.table.name; }))
        return input;
    }
    return std::nullopt;
  }

  bool take_if_model(const catalog::Table& table) {
    const Result<table::Provenance> logic = table::read_provenance(table.metadata->properties);
    if (!logic || logic->engine.empty() || !input_in_scope(*logic)) return false;
    scope_.models.push_back(table.name);
    return true;
  }

  // The condition's columns may mean something else there, so it is not applied unasked.
  void note_if_it_joins(const catalog::Table& table) {
    const Result<table::Provenance> logic = table::read_provenance(table.metadata->properties);
    if (const auto input = logic && !logic->sql.empty() ? input_in_scope(*logic) : std::nullopt) {
      scope_.leftovers.push_back(
          fmt::format("{}: whatever its transform has copied from {}; erase from it by its own columns",
                      table.name, *input));
    }
  }

  void note_if_it_is_untraced(const catalog::Table& table) {
    const auto read = table::read_progress(*table.metadata).and_then([&](const auto&) {
      return table::read_provenance(table.metadata->properties);
    });
    if (!read) {
      scope_.leftovers.push_back(fmt::format("{}, which may have copies but cannot be traced: {}", table.name,
                                             read.error().message));
    }
    for (const std::string& name : progress_of(table).sources | std::views::keys) {
      if (!scope_.sources.contains(name)) continue;
      scope_.leftovers.push_back(
          fmt::format("{}, which has read another topic called {}, as before a failover; erase from it by "
                      "its own columns",
                      table.name, ingest::topic_of(name).value_or(name)));
    }
    if (!table::has_lost_progress(*table.metadata)) return;
    scope_.leftovers.push_back(fmt::format(
        "{}, which may have copies but has lost the table property {}; settle that, and erase again",
        table.name, table::progress_key));
  }

  std::vector<catalog::Table> others_;
  ErasureScope scope_;
};

}  // namespace

Result<ErasureScope> ErasureScope::of(catalog::Catalog& catalog, std::span<const catalog::TableName> named) {
  Scoper scoper;
  CALVE_TRY(scoper.load(catalog));
  for (const catalog::TableName& name : named)
    CALVE_TRY(in_context(format_as(name), scoper.add_named(CALVE_TRY(catalog.load(name)))));
  return scoper.finish();
}

Result<ErasureScope> ErasureScope::anew(catalog::Catalog& catalog) const {
  std::vector<catalog::TableName> named;
  for (const Target& target : targets) {
    if (target.is_named) named.push_back(target.table.name);
  }
  return of(catalog, named);
}

std::vector<catalog::TableName> ErasureScope::beyond(const ErasureScope& other) const {
  const auto uuid_of = [](const Target& target) -> const std::string& { return target.table.metadata->uuid; };
  std::vector<catalog::TableName> names;
  for (const Target& target : targets) {
    if (!std::ranges::contains(other.targets, uuid_of(target), uuid_of)) names.push_back(target.table.name);
  }
  return names;
}

Result<std::vector<iceberg::Field>> ErasureScope::columns_of(const Target& target) const {
  for (const Target& source : targets) {
    if (maintain::is_archive_of(target.table, source.table))
      return maintain::archived_columns_as_named_in(source.table, target.table);
  }
  return target.table.metadata->schema().fields;
}

}  // namespace calve::operations
