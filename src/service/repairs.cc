#include "service/repairs.h"

#include "base/memory_guard.h"
#include "base/text.h"
#include "ingest/table_setup.h"
#include "service/publication.h"
#include "service/routes.h"
#include "service/upkeep.h"
#include "table/provenance.h"

namespace calve::service {
namespace {

// For a table that the configuration lacks. A mirror's history has letters of its own.
Result<> keep_needed_setting(const iceberg::TableMetadata& table, ingest::TableOptions& options) {
  const auto needed = table.properties.find(ingest::needs_property);
  options.keeps_history = needed != table.properties.end() && needed->second == "history";
  if (needed == table.properties.end() || options.keeps_history) return {};
  return fail(ErrorKind::invalid,
              "{} has '{}', which its dead letters must go through; pass the file that has it with -c",
              options.name, printable(needed->second));
}

}  // namespace

Result<> list_letters(const Config& config, const std::string& table, const operations::LetterFilter& filter,
                      const std::function<bool(const operations::Letter&)>& visit) {
  const Warehouse warehouse = CALVE_TRY(Warehouse::open(config, Warehouse::IfMissing::fail));
  return operations::list_letters(
      warehouse.catalog(), CALVE_TRY(find_table(config, warehouse, table)).options.name, filter, visit);
}

Result<operations::Retried> retry_letters(const Config& config, const std::string& table,
                                          const operations::LetterFilter& filter) {
  const Warehouse warehouse = CALVE_TRY(Warehouse::open_original(config));
  const MemoryGuard memory_guard(config.memory_limit);
  auto retried =
      retry_letters(config, warehouse, table, filter,
                    {rewrite_bytes_for(config.memory_limit) * 2, index_limits_for(config.memory_limit)});
  publish_changes(config, warehouse);
  return retried;
}

Result<operations::Retried> retry_letters(const Config& config, const Warehouse& warehouse,
                                          const std::string& table, const operations::LetterFilter& filter,
                                          const RetryLimits& limits) {
  FoundTable found = CALVE_TRY(find_table(config, warehouse, table));
  const bool has_own_rules =
      std::ranges::contains(config.topicless, found.options.name, &ingest::TableOptions::name) &&
      (found.options.keying.has_index() || found.options.properties.contains(table::provenance_property));
  if (!found.options.route && found.options.topics.empty() && !has_own_rules) {
    const catalog::Table stored = CALVE_TRY(warehouse.catalog().load(found.options.name));
    CALVE_TRY(settle_without_file(*stored.metadata, found.options));
    CALVE_TRY(keep_needed_setting(*stored.metadata, found.options));
  }
  const auto registry = registry::connect(found.cluster.registry, system_clock());
  return in_context(format_as(found.options.name),
                    operations::retry_letters(found.options, filter, warehouse.services(*registry),
                                              limits.memory_bytes, limits.index));
}

Result<int64_t> discard_letters(const Config& config, const std::string& table,
                                const operations::LetterFilter& filter) {
  const Warehouse warehouse = CALVE_TRY(Warehouse::open_original(config));
  const FoundTable found = CALVE_TRY(find_table(config, warehouse, table));
  const auto registry = registry::connect({}, system_clock());
  return in_context(format_as(found.options.name),
                    operations::discard_letters(found.options, filter, warehouse.services(*registry),
                                                rewrite_bytes_for(config.memory_limit) * 2));
}

Result<int64_t> migrate(const Config& config, const std::string& table,
                        const operations::MigrationRequest& request) {
  const Warehouse warehouse = CALVE_TRY(request.dry_run ? Warehouse::open(config, Warehouse::IfMissing::fail)
                                                        : Warehouse::open_original(config));
  const FoundTable found = CALVE_TRY(find_table(config, warehouse, table));
  const MemoryGuard memory_guard(config.memory_limit);
  auto migrated = operations::migrate(found.options, request,
                                      warehouse.environment(rewrite_bytes_for(config.memory_limit) * 2));
  publish_changes(config, warehouse);
  return in_context(format_as(found.options.name), std::move(migrated));
}

}  // namespace calve::service
