#include "maintain/keeper.h"

#include "base/log.h"
#include "base/metrics.h"
#include "maintain/restoration.h"
#include "table/committer.h"
#include "table/own_table.h"

namespace calve::maintain {
namespace {

// A lost race is no news until it keeps happening.
constexpr int conflicts_to_report = 10;
constexpr Duration rest_max = 5min;
constexpr Duration unreadable_rest = 10min;

const metrics::Counter task_failures{"calve_maintenance_failures_total",
                                     "Steps of maintenance that have failed.", "task"};

bool reads_files(Task task) { return task >= Task::archive && task <= Task::compaction; }

}  // namespace

Keeper::Keeper(Options options, std::optional<Request> request, Environment environment, Listener listener)
    : options_(std::move(options)),
      request_(request),
      environment_(environment),
      listener_(std::move(listener)) {}

Result<std::optional<Survey>> Keeper::begin_survey(const catalog::Table& table) {
  if (options_.feeder && table::feeder_of(*table.metadata) != options_.feeder) return std::nullopt;
  // Before its report is taken up, which a copy shares with the original.
  CALVE_TRY(table::check_is_no_copy(table, environment_.catalog));
  metadata_location_ = table.metadata_location;
  if (table.metadata->uuid != uuid_) {
    published_ = report_ = CALVE_TRY(environment_.control.maintenance_report(table.metadata->uuid));
    uuid_ = table.metadata->uuid;
    troubles_.clear();
    memory_ = std::make_unique<Memory>();
    recall_report(table);
  }
  return CALVE_TRY(Survey::of(table, options_, request_, *memory_, environment_));
}

// Takes up where the last process to keep the table left off.
void Keeper::recall_report(const catalog::Table& table) {
  for (const auto& [task, report] : report_) {
    if (report.error.empty()) {
      if (task == format_as(Task::orphans) && !request_) memory_->orphans_sought_at = report.ran_at;
    } else if (memory_->inventory.refresh(table)) {
      memory_->unreadable.note({ErrorKind::corrupt, report.error}, memory_->inventory, {});
    }
  }
}

std::vector<Chore> Keeper::survey() {
  if (is_resting(Task::table)) return {};
  Result<std::vector<Chore>> chores = find_chores();
  if (!chores) note_failure(Task::table, chores.error());
  return std::move(chores).value_or(std::vector<Chore>());
}

Result<std::vector<Chore>> Keeper::find_chores() {
  const Result<catalog::Table> loaded = environment_.catalog.load(options_.name);
  if (!loaded && loaded.error().kind == ErrorKind::not_found && options_.may_be_absent) return {};
  const catalog::Table table = CALVE_TRY(loaded);
  if (const auto restoration = CALVE_TRY(plan_restoration(table, environment_)))
    return std::vector{*restoration};
  if (options_.must_be_own && !table::is_own_table(*table.metadata)) return {};
  if (const auto renaming = CALVE_TRY(plan_feeder_renaming(table, options_, environment_)))
    return std::vector{*renaming};
  std::optional<Survey> survey = CALVE_TRY(begin_survey(table));
  if (!survey) return {};

  std::vector<Chore> chores;
  for (auto task = Task::table; task <= Task::deletion;
       task = static_cast<Task>(std::to_underlying(task) + 1)) {
    if (is_resting(task) || settled_.contains(task) || !may_start(task)) continue;
    Result<std::optional<Chore>> chore = survey->plan(task);
    if (!chore) {
      note_failure(task, chore.error());
    } else if (*chore) {
      chores.emplace_back(**std::move(chore)).task = task;
    } else {
      note_all_is_well(task);
    }
  }
  return chores;
}

bool Keeper::is_resting(Task task) const {
  const auto trouble = troubles_.find(task);
  return trouble != troubles_.end() && environment_.clock.uptime() < trouble->second.rests_until;
}

bool Keeper::has_seen_damage() const {
  return memory_->unreadable.has_damaged() || std::ranges::any_of(troubles_, [](const auto& each) {
           return each.first < Task::orphans && is_damage(each.second.error);
         });
}

// While a file is damaged nothing is deleted, since older files may have the rows to mend it from. Expiry
// goes on in the background only because ingestion would slow down without it.
bool Keeper::may_start(Task task) const {
  return task < (request_ ? Task::expiry : Task::orphans) || !has_seen_damage();
}

void Keeper::finish(const Chore& chore, const Result<>& laboured) {
  if (const Result<std::string> done = laboured.and_then(chore.finish)) {
    note_success(chore.task, *done);
  } else {
    note_failure(chore.task, done.error());
  }
  publish();
}

void Keeper::expire_meanwhile() {
  const Result<catalog::Table> table = table::load_same_table(environment_.catalog, options_.name, uuid_);
  if (!table || is_resting(Task::expiry)) return;
  const Result<Policy> policy = Policy::of(options_, *table->metadata);
  if (const auto chore = policy ? plan_expiry(*table, options_, *policy, false, environment_) : std::nullopt)
    finish(*chore, {});
}

// A task's last error stands for as long as it passes over the file that caused it.
void Keeper::note_all_is_well(Task task) {
  troubles_.erase(task);
  const auto known = report_.find(format_as(task));
  if (known != report_.end() && (!reads_files(task) || memory_->unreadable.empty()))
    known->second.error.clear();
}

void Keeper::note_success(Task task, const std::string& change) {
  note_all_is_well(task);
  if (request_ && (task == Task::manifests || task == Task::expiry)) {
    settled_.insert(task);
    if (task == Task::manifests) settled_.erase(Task::expiry);
  } else if (task != Task::deletion && !change.empty()) {
    settled_.clear();
  }
  control::TaskReport& report = report_[format_as(task)];
  report.ran_at = environment_.clock.now();
  if (change.empty()) return;
  report.changed_at = report.ran_at;
  report.change = change;
  listener_(options_.name, task, change);
}

void Keeper::note_failure(Task task, const Error& error) {
  Trouble& trouble = troubles_[task];
  const bool is_news = trouble.error.message != error.message || trouble.count == conflicts_to_report - 1;
  trouble.error = error;
  ++trouble.count;
  const Duration now = environment_.clock.uptime();
  if (error.kind == ErrorKind::conflict && trouble.count < conflicts_to_report) {
    log::debug("{}: {}: {}", options_.name, task, error.message);
    return;
  }
  task_failures.add(format_as(options_.name), 1, format_as(task));
  if (request_) {
    trouble.rests_until = Duration::max();
  } else if (!reads_files(task) ||
             !memory_->unreadable.note(error, memory_->inventory, now + unreadable_rest)) {
    // Looking at the table is cheap, but a task may fail only at the end of its labour.
    trouble.rests_until = now + std::min<Duration>(1s * (1 << std::min(trouble.count, 10)),
                                                   task == Task::table ? 4s : rest_max);
  }
  control::TaskReport& report = report_[format_as(task)];
  report.ran_at = environment_.clock.now();
  report.error = error.message;
  if (is_damage(error) && task > Task::layout) {
    report.error +=
        ". Restore the file, or roll the table back to before it; until then none of its files is deleted";
  }
  if (is_news) listener_(options_.name, task, std::unexpected(Error{error.kind, report.error}));
}

void Keeper::publish() {
  if (uuid_.empty() || report_ == published_) return;
  if (environment_.control.report_maintenance(uuid_, report_)) published_ = report_;
}

void Keeper::run(const std::stop_token& stop) {
  for (bool has_worked = true; has_worked && !stop.stop_requested();) {
    const std::vector<Chore> chores = survey();
    has_worked = !chores.empty();
    for (const Chore& chore : chores) {
      if (may_start(chore.task)) finish(chore, chore.labour ? chore.labour(stop) : Result<>());
      if (chore.task == Task::layout) break;  // The others were planned on trust.
    }
    // A survey that lost a race is worth repeating.
    has_worked |= troubles_.contains(Task::table) && !is_resting(Task::table);
  }
  publish();
}

}  // namespace calve::maintain
