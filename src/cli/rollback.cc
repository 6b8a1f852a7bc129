#include "base/text.h"
#include "base/time_text.h"
#include "cli/commands.h"
#include "ingest/continuity.h"
#include "service/definitions.h"
#include "service/maintenance.h"
#include "service/status.h"

namespace calve::cli {
namespace {

std::string describe(const iceberg::Snapshot& snapshot) {
  const auto rows = snapshot.summary.find("total-records");
  return fmt::format(
      "snapshot {} of {}{}", snapshot.id, format_instant(snapshot.timestamp),
      rows == snapshot.summary.end() ? "" : fmt::format(", with {} rows", printable(rows->second)));
}

}  // namespace

Result<> rollback(const service::Overrides& overrides, const RollbackArguments& arguments) {
  service::Overrides needs = overrides;
  needs.needs_kafka = arguments.reread;
  const service::Config config = CALVE_TRY(service::load_whole_config(needs));
  std::optional<maintain::UndoneRecords> undone;
  if (arguments.reread) undone = maintain::UndoneRecords::reread;
  if (arguments.skip) undone = maintain::UndoneRecords::skip;
  const catalog::TableName name = CALVE_TRY(catalog::TableName::parse(arguments.table));
  const maintain::Rollback done =
      CALVE_TRY(service::roll_back(config, name, arguments.to, undone, arguments.dry_run));

  if (const iceberg::Snapshot* head = done.table.metadata->current_snapshot())
    fmt::print("{}: from {}\n", name, describe(*head));
  fmt::print("{}: to {}\n", name, describe(*done.target));
  const table::Progress after{.sources = done.after};
  for (const std::string& topic : service::topics_of(done.before)) {
    for (const auto& [index, partition] : done.before.sources.at(ingest::source_of(topic)).partitions) {
      const int64_t from = partition.position.next;
      const int64_t to = after.position(ingest::source_of(topic), index).next;
      fmt::print("{}: {}: {}\n", name, kafka::Partition{topic, index},
                 to >= from ? fmt::format("reads on from {}", to)
                            : fmt::format("{} -> {}: {} will be read again", from, to,
                                          format_count(from - to, "offset")));
    }
  }
  if (const int64_t repeated = done.before.outcomes().dead_letters - after.outcomes().dead_letters;
      repeated > 0) {
    fmt::print("{}: not rolled back, so it will get {} a second time, if they are still bad\n",
               ingest::dead_letter_table(name), format_count(repeated, "dead letter"));
  }
  if (done.before.sources.contains(table::pushed_source))
    fmt::print("{}: it remembers the undone requests, so send them again under new idempotency keys\n", name);
  if (arguments.dry_run) fmt::print("Dry run: nothing was changed.\n");
  return {};
}

}  // namespace calve::cli
