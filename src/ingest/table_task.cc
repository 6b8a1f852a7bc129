#include "ingest/table_task.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/log.h"
#include "ingest/news.h"
#include "ingest/pipeline.h"
#include "ingest/router.h"
#include "ingest/table_setup.h"
#include "ingest/telemetry.h"

namespace calve::ingest {
namespace {

using Cause = Health::Cause;

// Commits that are merely due leave the table free for at least half of the time.
constexpr int rest_per_exposure = 2;
// A table that holds the shared reader up for this long is left behind until it recovers.
constexpr Duration congestion_patience = 1s;

bool ends_at_or_after(const TopicMap& topics, const table::Progress& progress) {
  for (const auto& [name, topic] : topics) {
    for (int32_t index = 0; index < std::ssize(topic.partitions); ++index) {
      if (topic.partitions[index].end < progress.position(source_of(name), index).next) return false;
    }
  }
  return true;
}

}  // namespace

TableTask::TableTask(TableOptions options, const Limits& limits, Scheduler& scheduler,
                     Environment environment)
    : options_(std::make_shared<const TableOptions>(std::move(options))),
      limits_(limits),
      scheduler_(scheduler),
      environment_(environment),
      health_(format_as(options_->name), environment.clock),
      jobs_(scheduler) {
  start_measuring(*options_);
}

void TableTask::step() {
  // The next writer builds its own key index, and the memory of this one is of use to other tables.
  if (was_writer_ && !has_lease_ && is_settled()) {
    was_writer_ = false;
    start_over();
  }
  was_writer_ |= has_lease_;
  if (has_lease_ && owned_.size() != ends_.partition_count()) own(ends_.partitions());
  if (pipeline_) drive_pipeline();
  update_intake();
  if (is_calling_ || !health_.may_retry()) return;

  // Calls that need Kafka wait for a survey to succeed, so that its outage does not tie up the I/O pool.
  const bool has_source = !health_.trouble(Cause::source);
  const auto updated = [this](TableView view) { update(std::move(view)); };
  if (!pipeline_) {
    if (!has_source || is_winding_down_ || awaited_ != nullptr || (stopped_in_ && now() < refresh_after_))
      return;
    destination_ = std::make_shared<Destination>(options_, limits_, environment_);
    call(
        Cause::call, [](Destination& to) { return to.open(); },
        [this](auto opened) { on_opened(std::move(opened)); });
  } else if (batch_) {
    if (!has_source || is_at_gate()) return;
    call(
        Cause::call,
        [batch = batch_, marks = ends_.marks()](Destination& to) { return to.commit(*batch, marks); },
        [this](auto outcome) { on_committed(std::move(outcome)); });
  } else if (const auto blocked = pipeline_->blocked_records()) {
    call(
        Cause::flow, [records = *blocked](Destination& to) { return to.fit(*records.chunk, records.begin); },
        updated);
  } else if (view_->has_undrained_dead_letters ||
             (!is_winding_down_ && (now() >= refresh_after_ || assignments_loaded_ != assignments_))) {
    call(Cause::call, [](Destination& to) { return to.refresh(); }, updated);
  }
}

void TableTask::drive_pipeline() {
  pipeline_->advance();
  if (pipeline_->halt()) interruption_ = pipeline_->halt();
  const bool is_pressed = is_urgent();
  if (is_pressed) pipeline_->hurry_tables();
  seal_if_due(is_pressed ? 0s : patience());
  if (is_calling_ || batch_) return;

  Result<std::shared_ptr<Batch>> batch = pipeline_->take_batch();
  if (!batch) {
    on_error(Cause::flow, batch.error());
  } else if (*batch) {
    batch_ = *std::move(batch);
  } else if (interruption_ && is_settled()) {
    if (interruption_->kind == ErrorKind::needs_decision) stopped_in_ = incarnation_of(*view_);
    health_.set(Cause::flow, *interruption_);
    start_over();
  }
}

Duration TableTask::patience() const {
  // The oldest record must be readable within the freshness, with a margin for a slow commit.
  const Duration for_freshness =
      std::max(options_->freshness * 2 / 3 - commit_time_ * 3 / 2 - head_start_, options_->freshness / 4);
  // A table takes one commit at a time. Each worker keeps to its partitions' share of that time, so where
  // commits would crowd each other out, all batches grow alike and no worker is starved.
  const auto all = static_cast<int64_t>(ends_.partition_count());
  return std::max(for_freshness,
                  exposure_ * rest_per_exposure * all / std::max<int64_t>(std::ssize(owned_), 1));
}

// While it catches up, a command may be waiting to hear that other workers have too.
Duration TableTask::refresh_interval() const {
  if (!limits_.is_remote || !ends_.has_reached_first_ends()) return 1s;
  return std::clamp<Duration>(options_->freshness, 1s, 1min);
}

void TableTask::seal_if_due(Duration patience) {
  if (!pipeline_ || !pipeline_->can_seal() || (patience > 0s && !pipeline_->is_due(patience))) return;
  is_hurried_ = false;
  pipeline_->seal();
}

bool TableTask::is_urgent() const {
  const auto is_awaited = [&](const kafka::Partition& partition) {
    return pipeline_->has_uncommitted(partition);
  };
  return is_hurried_ || is_winding_down_ || is_paused_ || interruption_ || has_just_caught_up() ||
         std::ranges::any_of(revoked_, is_awaited);
}

bool TableTask::has_read_first_ends() const {
  return std::ranges::all_of(owned_, [&](const auto& partition) {
    return pipeline_->position(partition).next >= ends_.first_end(partition);
  });
}

// The backlog found at start is committed as soon as it is read, whatever the freshness.
bool TableTask::has_just_caught_up() const {
  const auto is_committed = [&](const auto& partition) {
    return committed(partition) >= ends_.first_end(partition);
  };
  return !ends_.has_reached_first_ends() && has_read_first_ends() &&
         !std::ranges::all_of(owned_, is_committed) && pipeline_->laggard() == nullptr;
}

void TableTask::update_intake() {
  if (!pipeline_ || !pipeline_->is_congested()) {
    congested_since_.reset();
  } else if (!congested_since_) {
    congested_since_ = now();
  }
  // While commits fail, reading on would only pile up files.
  const bool is_taking = pipeline_ && !interruption_ && !is_winding_down_ && !is_paused_ &&
                         assignments_loaded_ == assignments_ && !(batch_ && health_.trouble(Cause::call)) &&
                         now() - congested_since_.value_or(now()) < congestion_patience;
  if (std::exchange(is_taking_, is_taking) != is_taking) ++intake_version_;
}

template <typename Work, typename Done>
void TableTask::call(Cause cause, Work work, Done done) {
  is_calling_ = true;
  jobs_.run(
      Pool::io, [destination = destination_, work = std::move(work)] { return work(*destination); },
      [this, cause, done = std::move(done), assignments = assignments_](auto result) {
        is_calling_ = false;
        if (!result) return on_error(cause, result.error());
        health_.clear(Cause::call);
        assignments_loaded_ = assignments;
        done(*std::move(result));
        refresh_after_ = now() + refresh_interval();
      });
}

void TableTask::on_opened(Destination::Opened opened) {
  if (stopped_in_ == incarnation_of(opened.view)) return;
  stopped_in_.reset();
  const bool is_new = !view_ || incarnation_of(*view_) != incarnation_of(opened.view);
  if (is_new) {
    view_.reset();
    ends_ = {};
    late_rejects_ = std::make_shared<LateRejects>();
  }
  ends_.note(opened.surveyed_at, std::move(opened.topics));
  if (options_->route) {
    pipeline_ = std::make_unique<Router>(*options_, limits_, scheduler_, environment_);
  } else {
    pipeline_ = std::make_unique<Pipeline>(*options_, limits_, scheduler_, environment_,
                                           destination_->keyed_writer(), late_rejects_);
  }
  update(std::move(opened.view));
  if (is_new && !options_->is_routed) {
    log::info("{}: reading {}, {} behind", options_->name, fmt::join(options_->topics, ", "),
              format_count(*lag(), "offset"));
  }
}

void TableTask::on_committed(Destination::Outcome outcome) {
  if (outcome.outcome != table::CommitOutcome::applied) {
    log::info("{}: {}", options_->name,
              outcome.outcome == table::CommitOutcome::superseded
                  ? "its offsets have moved meanwhile, so it reads on from there"
                  : "a batch waited so long that its files may have been cleaned up, so it is read again");
    trace_batch(*options_, *batch_, "the batch is void, and is read again", environment_.clock);
    start_over();
    return;
  }
  commit_time_ = std::max(now() - pipeline_->sealed_at(), commit_time_ * 7 / 8);
  // One attempt that an outage has drawn out must not slow the next ones much.
  exposure_ += (std::min<Duration>(outcome.exposure, 2 * exposure_ + 500ms) - exposure_) / 4;
  // Workers with one rhythm would meet at every commit, so one that has lost shifts its phase.
  head_start_ = outcome.has_lost_a_race
                    ? options_->freshness * static_cast<int64_t>(environment_.random.below(300)) / 1000
                    : 0s;
  log_commit(*options_, *batch_);
  measure_batch(*options_, *batch_, environment_.clock);
  trace_batch(*options_, *batch_, "", environment_.clock);
  has_committed_rows_ |=
      std::ranges::any_of(batch_->advances, [](const auto& each) { return each.second.outcomes.rows > 0; });
  pipeline_->on_committed(*std::exchange(batch_, nullptr));
  update(std::move(outcome.view));
}

void TableTask::update(TableView view) {
  if ((view_ && incarnation_of(view) != incarnation_of(*view_)) || !pipeline_->adopt(view)) {
    start_over();
    return;
  }
  const bool has_moved = !view_ || view.progress.sources != view_->progress.sources;
  if (view_ && view.layout != view_->layout) log_new_columns(*options_, *view_->layout, *view.layout);
  if (!view_ || view.layout != view_->layout) {
    warning_ = configuration_warning(*view.layout, *options_);
  }
  log_new_alerts(*options_, view_ ? view_->alerts : std::vector<refine::Alert>{}, view.alerts);
  measure_alerts(*options_, view.alerts.size());
  view_ = std::move(view);
  if (std::string now = warning(); now != logged_warning_) {
    if (!now.empty()) log::warning("{}: {}", options_->name, now);
    logged_warning_ = std::move(now);
  }
  ends_.reach(reached());
  ++intake_version_;
  if (health_.trouble(Cause::flow) && (has_moved || lag() == 0)) health_.clear(Cause::flow);
}

void TableTask::on_error(Cause cause, const Error& error) {
  if (pipeline_ && error.kind == ErrorKind::needs_decision) {
    start_over();  // Opening again finds the cause, and names the remedy.
    return;
  }
  // A commit that is in doubt keeps its batch. Anything else is cheaper to read again than to mend.
  const bool keeps_batch = cause == Cause::call && error.is_transient();
  health_.set(pipeline_ && !keeps_batch ? Cause::flow : cause, error);
  if (!keeps_batch) start_over();
}

void TableTask::start_over() {
  CALVE_CHECK(!is_calling_);
  intake_version_ = intake_version();
  pipeline_.reset();
  destination_.reset();
  batch_.reset();
  interruption_.reset();
  update_intake();
}

void TableTask::on_survey(Instant time, const Result<kafka::Topics>& topics) {
  for (TableTask* table : routed_tables()) table->on_survey(time, topics);
  Result<TopicMap> mine =
      topics.and_then([&](const kafka::Topics& all) { return require(all, options_->topics); });
  if (!mine) {
    health_.set(Cause::source, mine.error());
    return;
  }
  health_.clear(Cause::source);
  if (!view_) return;
  if (check_identities(*options_, view_->progress, *mine)) {
    // A log that ends below what the table had before the survey began is truncated, not complete.
    if (ends_at_or_after(*mine, std::exchange(before_survey_, view_->progress))) {
      ends_.note(time, *std::move(mine));
    }
    if (pipeline_) ends_.reach(reached());
  } else if (pipeline_ && !is_calling_) {
    start_over();  // What is in hand may come from the new log.
  }
}

void TableTask::follow_group(const std::set<kafka::Partition>& assigned) {
  std::set<kafka::Partition> wanted;
  if (has_one_writer(*options_)) {
    has_lease_ = assigned.contains(lease());
    if (has_lease_) wanted = ends_.partitions();
  } else {
    std::ranges::copy_if(assigned, std::inserter(wanted, wanted.end()),
                         [&](const kafka::Partition& partition) {
                           return std::ranges::contains(options_->topics, partition.topic);
                         });
  }
  own(wanted);
}

void TableTask::own(const std::set<kafka::Partition>& wanted) {
  for (const kafka::Partition& partition : std::set(owned_)) {
    if (!wanted.contains(partition)) on_revoked(partition);
  }
  for (const kafka::Partition& partition : wanted) {
    if (!owned_.contains(partition)) on_assigned(partition);
  }
}

bool TableTask::holds_back(const kafka::Partition& partition) const {
  const auto is_uncommitted = [&](const kafka::Partition& of) {
    return pipeline_ && pipeline_->has_uncommitted(of);
  };
  return has_one_writer(*options_) ? partition == lease() && std::ranges::any_of(revoked_, is_uncommitted)
                                   : is_uncommitted(partition);
}

void TableTask::on_assigned(const kafka::Partition& partition) {
  owned_.insert(partition);
  ++intake_version_;
  revoked_.erase(partition);
  ++assignments_;
  update_intake();
  // Their positions in it are loaded anew too.
  for (TableTask* table : routed_tables()) {
    ++table->assignments_;
    table->update_intake();
  }
}

void TableTask::on_revoked(const kafka::Partition& partition) {
  owned_.erase(partition);
  revoked_.insert(partition);
  ++intake_version_;
}

void TableTask::on_records(const kafka::Partition& partition, std::span<const kafka::Record> records) {
  const auto first_from = [&](table::Position position) {
    return std::ranges::lower_bound(records, position.next, {}, &kafka::Record::offset);
  };
  // The broker has checked only the position that the read began at, and a route begins behind its tables.
  const table::Position furthest = pipeline_->furthest(partition);
  if (const auto past = first_from(furthest);
      past != records.begin() && furthest.epoch >= 0 && std::prev(past)->leader_epoch > furthest.epoch) {
    return on_read_failure(partition, {ErrorKind::needs_decision});
  }
  const auto unread = first_from(pipeline_->position(partition));
  records_read_ += records.end() - unread;
  pipeline_->append(partition, {unread, records.end()});
}

void TableTask::on_read_failure(const kafka::Partition& partition, const Error& error) {
  if (!pipeline_ || interruption_) return;
  interruption_ = error.kind == ErrorKind::needs_decision
                      ? truncation(*options_, partition,
                                   fmt::format("it lacks records that the table has read, before offset {}",
                                               pipeline_->furthest(partition).next))
                      : Error{ErrorKind::unavailable, error.message};
  update_intake();
}

void TableTask::set_floor(const table::Progress& floor) {
  floor_ = floor;
  if (pipeline_) ends_.reach(reached());
}

table::Progress TableTask::reached() const {
  table::Progress progress = view_->progress;
  for (const auto& [name, source] : floor_.sources) {
    for (const auto& [index, partition] : source.partitions) {
      table::Position& position = progress.sources[name].partitions[index].position;
      position.next = std::max(position.next, partition.position.next);
    }
  }
  return progress;
}

int64_t TableTask::committed(const kafka::Partition& partition) const {
  const std::string source = source_of(partition.topic);
  return std::max(view_->progress.position(source, partition.index).next,
                  floor_.position(source, partition.index).next);
}

std::optional<int64_t> TableTask::lag() const {
  if (!view_) return std::nullopt;
  return ends_.offsets_after([&](const kafka::Partition& partition) { return committed(partition); });
}

std::optional<int64_t> TableTask::unread() const {
  if (!pipeline_ || options_->is_routed) return lag();
  return ends_.offsets_after(
      [&](const kafka::Partition& partition) { return pipeline_->position(partition).next; });
}

bool TableTask::is_caught_up() const {
  return pipeline_ && ends_.has_reached_first_ends() && !view_->has_undrained_dead_letters;
}

bool TableTask::is_settled() const {
  return !is_calling_ && (!pipeline_ || (pipeline_->is_empty() && !view_->has_undrained_dead_letters));
}

bool TableTask::is_held_back(Duration patience) const {
  const TableTask* laggard = pipeline_ ? pipeline_->laggard() : nullptr;
  return laggard != nullptr &&
         (laggard->health().state() == control::TableState::stopped ||
          laggard->health().waited() > patience) &&
         (has_read_first_ends() || pipeline_->is_stuck());
}

bool TableTask::is_busy() const {
  return pipeline_ && (!pipeline_->is_empty() || view_->has_undrained_dead_letters) &&
         health_.waited() < congestion_patience;
}

std::string TableTask::warning() const {
  const table::Outcomes outcomes = view_->progress.outcomes();
  if (outcomes.rows + outcomes.filtered == 0) return "";
  return warning_.empty() && has_committed_rows_ ? mask_warning(*options_) : warning_;
}

control::TableReport TableTask::report() const {
  control::TableReport report{
      .name = format_as(options_->name), .state = health_.state(), .message = health_.message()};
  const bool is_well = report.state == control::TableState::running;
  if (!view_ && is_well) report.state = control::TableState::starting;
  if (awaited_ != nullptr)
    report.message = fmt::format("waits for {}, which its SQL reads, to catch up", awaited_->options().name);
  if (!view_) return report;
  report.lag = lag();
  report.records = view_->progress.outcomes().total();
  report.complete_through = ends_.complete_through();
  std::tie(report.uuid, report.restart_sequence) = incarnation_of(*view_);
  if (is_well) report.message = warning();
  if (const TableTask* laggard = is_well && pipeline_ ? pipeline_->laggard() : nullptr) {
    report.message = fmt::format("keeps its place in the topic for {}, which is {}", laggard->options().name,
                                 to_string(laggard->health().state()));
  }
  return report;
}

}  // namespace calve::ingest
