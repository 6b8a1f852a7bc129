#include "service/verifying.h"

#include "base/memory_guard.h"
#include "ingest/ledger.h"
#include "service/routes.h"
#include "service/status.h"

namespace calve::service {

Result<Verified> verify(const Config& config, const std::string& table, bool reads_kafka) {
  const Warehouse warehouse = CALVE_TRY(Warehouse::open(config, Warehouse::IfMissing::fail));
  auto [options, cluster] = CALVE_TRY(find_table(config, warehouse, table));
  const catalog::Table stored = CALVE_TRY(warehouse.catalog().load(options.name));
  if (stored.metadata->properties.contains(ingest::ledger_property))
    return fail(ErrorKind::invalid, "{} is a route, which has no rows; verify its tables", options.name);
  const std::vector<std::string> topics = topics_of(CALVE_TRY(table::read_progress(*stored.metadata)));
  if (topics.empty())
    return fail(ErrorKind::invalid, "{} has read no topic, so it has no offsets to verify", options.name);

  std::string_view why_alone = !reads_kafka              ? "--no-kafka was given"
                               : cluster.brokers.empty() ? "no brokers are known; pass --brokers or -c"
                                                         : "";
  if (why_alone.empty() && options.topics.empty()) {
    options.topics = topics;
    if (!settle_without_file(*stored.metadata, options) ||
        stored.metadata->properties.contains(ingest::route_property))
      why_alone = "that takes its settings; pass the file that has them with -c";
  }
  const MemoryGuard memory_guard(config.memory_limit);
  const auto registry = registry::connect(cluster.registry, system_clock());
  const auto brokers = why_alone.empty() ? CALVE_TRY(connect(cluster)) : nullptr;
  operations::Verification verification = CALVE_TRY(in_context(
      format_as(options.name), operations::verify(options, warehouse.services(*registry), brokers.get())));
  if (!why_alone.empty())
    verification.notes.push_back(fmt::format("no values were compared with Kafka, as {}", why_alone));
  return Verified{options.name, std::move(verification)};
}

}  // namespace calve::service
