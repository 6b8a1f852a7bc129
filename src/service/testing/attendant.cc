#include "service/testing/attendant.h"

#include <re2/re2.h>

#include "base/testing/support.h"

namespace calve::service::testing {

using calve::testing::must;

bool Attendant::look() {
  bool has_seen_one = false;
  for (const auto& process : world_.processes()) {
    for (const ingest::TableTask* table : process->worker->tables()) {
      const control::TableReport report = table->report();
      if (process->is_dead || report.state != control::TableState::stopped) continue;
      if (!outdated_[table->options().name].contains(process->member)) {
        follow(table->options(), report.message);
        return true;
      }
      has_seen_one = true;
      if (!world_.random.one_in(8)) continue;
      world_.kill(*process);
      return true;
    }
  }
  return has_seen_one;
}

void Attendant::follow(const ingest::TableOptions& table, const std::string& message) {
  static const RE2 quoted(R"(`calve offsets set \S+ (?:--topic (\w+) )*(?:--partition (\d+) )?--to (\w+)`)");
  Command command{table};
  std::string topic;
  std::optional<int32_t> partition;
  std::string to;
  ASSERT_TRUE(RE2::PartialMatch(message, quoted, &topic, &partition, &to)) << message;
  command.target = must(ingest::parse_offset_target(to, world_.clock.now()));
  command.target.partition = partition;
  command.target.leaves_out_topics = std::erase_if(command.table.topics, [&](const std::string& name) {
                                       return !topic.empty() && !message.contains("--topic " + name);
                                     }) > 0;
  // Its other topics would begin at their `start`, with no word of what they had lost.
  if (command.target.leaves_out_topics && !world_.catalog().load(table.name)) return;
  const Result<> done = run(command);
  // A stop that names a topic has been overtaken by then, and another will say what has happened.
  if (done || !topic.empty() || !done.error().message.contains("use --to earliest")) return;
  command.target.kind = ingest::OffsetTarget::Kind::earliest;
  std::ignore = run(command);
}

Result<> Attendant::run(const Command& command) {
  for (const auto& process : world_.processes()) {
    if (command.table.route || command.table.is_routed) world_.kill(*process);
  }
  auto& shell = world_.start();
  shell.is_running = true;  // So it gets no turn as a worker.
  const Result<> done = [&] -> Result<> {
    const auto move = [&](bool dry_run) {
      return ingest::set_offsets({shell.services(), *shell.cluster}, command.table, command.target, dry_run);
    };
    const std::vector<ingest::OffsetMove> planned = CALVE_TRY(move(true));
    const auto made = move(false);
    for (ingest::OffsetMove each : planned) {
      on_move_(command, each);
      if (made || command.target.kind != ingest::OffsetTarget::Kind::offset) continue;
      // It may have gone through unanswered, from wherever the workers had got to meanwhile.
      each.from = each.furthest = world_.kafka.log(each.partition).end;
      on_move_(command, each);
    }
    for (const ingest::OffsetMove& each : CALVE_TRY(made)) on_move_(command, each);
    return {};
  }();
  shell.is_running = false;
  world_.kill(shell);
  world_.land_delayed_commits();
  for (const auto& process : world_.processes()) outdated_[command.table.name].insert(process->member);
  return done;
}

}  // namespace calve::service::testing
