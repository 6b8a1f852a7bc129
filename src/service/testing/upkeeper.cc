#include "service/testing/upkeeper.h"

#include <gmock/gmock.h>

namespace calve::service::testing {

maintain::Environment upkeep_environment(ingest::testing::Simulation::Process& process) {
  return {*process.catalog, *process.control, process.clock, process.world.random, 16_MiB};
}

Upkeeper::Upkeeper(ingest::testing::Simulation::Process& process, std::vector<maintain::Options> tables,
                   Changes& changes, const char* fair_refusals)
    : environment_(upkeep_environment(process)),
      listener_([&changes, fair_refusals](const catalog::TableName& table, maintain::Task task,
                                          const Result<std::string>& outcome) {
        if (outcome) ++changes[task];
        // Until a record has come, sort_by names a column that is missing.
        if (outcome || outcome.error().is_transient() || task == maintain::Task::layout) return;
        EXPECT_THAT(outcome.error().message, ::testing::ContainsRegex(fair_refusals))
            << fmt::format("{}: {}", table, task);
      }),
      maintainer_(std::move(tables), process.scheduler, environment_, listener_) {
  maintainer_.take_all();
}

void Upkeeper::add(maintain::Options table) {
  maintainer_.add(std::move(table));
  maintainer_.take_all();
}

void Upkeeper::run_now(const maintain::Options& table, maintain::Request request) const {
  maintain::Keeper(table, request, environment_, listener_).run();
}

}  // namespace calve::service::testing
