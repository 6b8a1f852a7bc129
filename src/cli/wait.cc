#include "base/log.h"
#include "base/time_text.h"
#include "cli/commands.h"
#include "service/status.h"

namespace calve::cli {

// A warehouse or table that does not exist yet is waited for too: a scheduler may start before Calve.
Result<> wait(const service::Overrides& overrides, const WaitArguments& arguments) {
  Clock& clock = system_clock();
  const service::Config config = CALVE_TRY(service::load_config(overrides));
  const catalog::TableName name = CALVE_TRY(catalog::TableName::parse(arguments.table));
  const Instant through = CALVE_TRY(in_context("--through", parse_instant(arguments.through, clock.now())));
  std::optional<Duration> deadline;
  if (!arguments.timeout.empty()) {
    deadline = clock.uptime() + CALVE_TRY(in_context("--timeout", parse_duration(arguments.timeout)));
  }

  std::optional<service::Warehouse> warehouse;
  const auto read = [&]() -> Result<service::TableStatus> {
    if (!warehouse) {
      warehouse = CALVE_TRY(service::Warehouse::open(config, service::Warehouse::IfMissing::fail));
    }
    return service::read_table_status(*warehouse, name, CALVE_TRY(warehouse->control().heartbeats()));
  };
  for (std::string said;; clock.sleep(250ms)) {
    const Result<service::TableStatus> status = read();
    if (!status && !status.error().is_transient() && status.error().kind != ErrorKind::not_found) {
      return std::unexpected(status.error());
    }
    if (status && status->complete_through >= through) {
      fmt::print("{} is complete through {}\n", name, format_instant(*status->complete_through));
      return {};
    }
    const std::string obstacle = !status                          ? status.error().message
                                 : status->state                  ? status->message
                                 : status->progress.sequence == 0 ? "Calve has not fed a table of this name"
                                                                  : "no worker is running it";
    if (deadline && clock.uptime() >= *deadline) {
      const bool has_time = status && status->complete_through;
      return fail(ErrorKind::unavailable, "timed out: {} is not complete through {}{}{}", name,
                  format_instant(through),
                  has_time ? ", only through " + format_instant(*status->complete_through) : "",
                  obstacle.empty() ? "" : "; " + obstacle);
    }
    if (obstacle != said && !obstacle.empty()) log::warning("waiting for {}: {}", name, obstacle);
    said = obstacle;
  }
}

}  // namespace calve::cli
