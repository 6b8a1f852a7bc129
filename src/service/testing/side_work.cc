#include "service/testing/side_work.h"

#include <re2/re2.h>

#include "base/testing/support.h"
#include "service/publication.h"
#include "service/routes.h"

namespace calve::service::testing {
namespace {

bool always(const catalog::TableName& /*table*/) { return true; }

}  // namespace

SideWork::SideWork(ingest::testing::Simulation::Process& process, std::shared_ptr<const Config> config,
                   Upkeeper::Changes& changes, const char* fair_refusals)
    : upkeeper(process, {}, changes, fair_refusals),
      process_(process),
      config_(std::move(config)),
      publishing_(*process.catalog, always, /*is_remote=*/false, process.scheduler, process.clock,
                  process.world.random),
      refresher_(config_->models, always, process.scheduler,
                 {*process.catalog, process.clock, process.world.random, 128_MiB, always}) {
  for (const maintain::Options& table : config_->maintained) keep(table);
}

void SideWork::keep(const maintain::Options& table) {
  upkeeper.add(table);
  if (auto publication = publication_of(table)) publishing_.add(*std::move(publication));
}

void SideWork::step() {
  for (const ingest::TableTask* table : process_.worker->tables()) {
    if (!seen_.insert(table->options().name).second) continue;
    for (const maintain::Options& options : upkeep_of_routed(*config_, table->options())) keep(options);
  }
  upkeeper.step();
  refresher_.step();
  publishing_.step();
}

std::vector<std::string> SideWork::finish() {
  refresher_.finish();
  EXPECT_TRUE(process_.world.run_until([&] { return refresher_.is_idle(); }));
  publishing_.finish(/*takes_all=*/true);
  EXPECT_TRUE(process_.world.run_until([&] { return publishing_.is_idle(); }));
  std::vector<std::string> failures = refresher_.failures();
  std::ranges::copy(publishing_.failures(), std::back_inserter(failures));
  return failures;
}

bool SideWork::finish_or_remedy() {
  const std::vector<std::string> failures = finish();
  for (const std::string& failure : failures) {
    std::string folder;
    EXPECT_TRUE(RE2::PartialMatch(failure, R"(earlier table.* delete the folder (\S+))", &folder)) << failure;
    if (!folder.empty()) process_.world.delete_folder(folder);
  }
  return failures.empty();
}

}  // namespace calve::service::testing
