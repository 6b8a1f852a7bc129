#include "delta/publisher.h"

#include "delta/pin.h"
#include "table/committer.h"
#include "table/own_table.h"

namespace calve::delta {
namespace {

// Moving the tag is a commit to the catalog, which costs more than a version does.
constexpr Duration pin_interval = 1min;
constexpr int64_t pin_distance_max = 200;
// How often a quiet table's log is looked at, in case someone has written to it or deleted it.
constexpr Duration look_interval = 10s;

// Without a log to say so, the tag is about as far as it had come.
std::optional<Origin> last_published(const iceberg::TableMetadata& table, const Log* log) {
  if (log != nullptr && (log->last_origin() || !log->version())) return log->last_origin();
  const iceberg::Snapshot* pinned = pinned_snapshot(table);
  if (pinned == nullptr) return std::nullopt;
  return Origin{.snapshot_id = pinned->id,
                .sequence_number = pinned->sequence_number,
                .schema_id = pinned->schema_id.value_or(0)};
}

Standing standing_of(const iceberg::TableMetadata& table, const Log* log) {
  const std::optional<Origin> origin = last_published(table, log);
  const std::vector<Step> backlog = find_backlog(table, origin);
  return {.version = log != nullptr ? log->version() : std::nullopt,
          .snapshot_id = origin ? origin->snapshot_id : std::nullopt,
          .protocol = log != nullptr ? log->state().protocol : Protocol{},
          .versions_behind = std::ssize(backlog),
          .behind_since = backlog.empty() ? std::nullopt : std::optional(backlog.front().made_at)};
}

}  // namespace

Result<Standing> find_standing(catalog::Catalog& catalog, const catalog::TableName& name, Clock& clock,
                               Random& random) {
  const Result<Log> log = Log::read(CALVE_TRY(catalog.load(name)));
  const catalog::Table table = CALVE_TRY(catalog.load(name));
  Standing standing = standing_of(*table.metadata, log ? &*log : nullptr);
  const Result<> verdict = [&] -> Result<> {
    if (!log) return std::unexpected(log.error());
    CALVE_TRY(log->check_is_of(*table.metadata));
    const Step head{table.metadata->current_snapshot(), &table.metadata->schema()};
    Translator translator;
    const Translation next = CALVE_TRY(table::unless_overtaken(
        catalog, table, translator.translate(table, head, *log, clock.now(), random)));
    standing.protocol = next.actions.protocol.value_or(standing.protocol);
    for (const iceberg::FieldId id : translator.evidence().misnamed)
      standing.misnamed_columns.push_back(head.schema->full_name(id));
    return {};
  }();
  if (verdict || verdict.error().kind == ErrorKind::conflict) return standing;
  if (verdict.error().is_transient()) return std::unexpected(verdict.error());
  standing.obstacle = verdict.error().message;
  return standing;
}

Result<Publisher::Round> Publisher::run(Pace pace, const std::stop_token& stop) {
  Result<catalog::Table> loaded = catalog_.load(name_);
  if (!loaded && loaded.error().kind == ErrorKind::not_found) return Round{};
  catalog::Table table = CALVE_TRY(std::move(loaded));
  const std::optional<Retention> retention = CALVE_TRY(policy_(*table.metadata));
  is_wanted_ = retention.has_value();
  const std::string identity = table.metadata->uuid + table.metadata->location;
  if (!retention || std::exchange(identity_, identity) != identity) {
    log_.reset();
    translator_ = {};
  }
  if (!retention) return Round{.is_wanted = false};
  if (!log_) CALVE_TRY(table::check_is_no_copy(table, catalog_));

  Round round;
  const Result<> done = work_on(table, *retention, pace, stop, round);
  standing_ = standing_of(*table.metadata, log_ ? &*log_ : nullptr);
  if (done) return round;
  // Whoever mends the trouble may replace the log.
  if (!done.error().is_transient()) log_.reset();
  return std::unexpected(table::unless_overtaken(catalog_, table, done).error());
}

Result<> Publisher::work_on(catalog::Table& table, const Retention& retention, Pace pace,
                            const std::stop_token& stop, Round& round) {
  if (!log_ || clock_.uptime() >= look_after_ || !find_backlog(*table.metadata, log_->head().origin).empty())
    CALVE_TRY(catch_up(table));
  Log& log = log_.value();
  CALVE_TRY(log.check_is_of(*table.metadata));
  CALVE_TRY(publish_backlog(table, stop, round));
  if (stop.stop_requested()) return {};
  CALVE_TRY(log.keep_checkpoint(table));
  CALVE_TRY(renew_pin(table, pace));

  if (!log.is_sweeping() && (pace == Pace::final || clock_.uptime() >= sweep_after_)) {
    round.has_more_to_do = CALVE_TRY(log.plan_sweep(table, retention, clock_.now()));
    sweep_after_ = clock_.uptime() + std::clamp<Duration>(retention.grace / 4, 1s, 15min);
  }
  CALVE_TRY(log.sweep(table, clock_));
  round.has_more_to_do |= log.is_sweeping();
  return {};
}

Result<> Publisher::publish_backlog(const catalog::Table& table, const std::stop_token& stop, Round& round) {
  Log& log = log_.value();
  const iceberg::Snapshot* pinned = pinned_snapshot(*table.metadata);
  std::vector<Step> backlog = find_backlog(*table.metadata, log.head().origin);
  for (size_t index = 0; index < backlog.size() && !stop.stop_requested(); ++index) {
    const Step& step = backlog[index];
    // For a new log or after a rollback, nothing keeps the snapshot's files yet.
    if (step.snapshot != nullptr &&
        (pinned == nullptr || step.snapshot->sequence_number < pinned->sequence_number)) {
      CALVE_TRY(pin(table, step.snapshot->id));
      pinned = step.snapshot;
    }
    const Result<> published = publish(table, step);
    if (!published && !published.error().is_transient() && index + 1 < backlog.size()) {
      // What is damaged, or more than Delta can hold, may have been mended since, so the log leaps to the
      // last step.
      translator_ = {};  // It has judged files by a schema that the log never gets.
      backlog.back().keeps_rows = false;
      index = backlog.size() - 2;
      continue;
    }
    CALVE_TRY(published);
    ++round.versions_added;
    CALVE_TRY(log.keep_checkpoint(table));
  }
  return {};
}

// The table is loaded after the log has been read, so that it is never the older of the two.
Result<> Publisher::catch_up(catalog::Table& table) {
  look_after_ = clock_.uptime() + look_interval;
  const bool is_new = !log_;
  if (is_new) log_ = CALVE_TRY(Log::read(table));
  if (is_new ? log_->version().has_value() : CALVE_TRY(log_->catch_up(table)))
    table = CALVE_TRY(table::load_same_table(catalog_, name_, table.metadata->uuid));
  return {};
}

Result<> Publisher::publish(const catalog::Table& table, const Step& step) {
  Log& log = log_.value();
  auto [actions, vectors] = CALVE_TRY(translator_.translate(table, step, log, clock_.now(), random_));
  const std::string vector_file = fmt::format("{}/{}", table.metadata->location, vectors.file_name());
  if (!vectors.is_empty()) CALVE_TRY(table.store->write(vector_file, vectors.bytes()));
  Result<> appended = log.append(table, std::move(actions));
  if (appended) {
    translator_.settle(log);
  } else if (appended.error().kind == ErrorKind::conflict && !vectors.is_empty()) {
    std::ignore = table.store->remove(vector_file);
  }
  return appended;
}

Result<> Publisher::pin(const catalog::Table& table, iceberg::SnapshotId snapshot_id) {
  // Its own age overrides any limit that the table puts on the age of tags.
  const iceberg::SnapshotRef tag{
      .snapshot_id = snapshot_id, .is_branch = false, .max_ref_age_ms = std::numeric_limits<int64_t>::max()};
  const Result<catalog::Table> tagged =
      catalog_.commit(name_, {{iceberg::AssertTableUuid{table.metadata->uuid}},
                              {iceberg::SetSnapshotRef{std::string(pin_tag), tag}}});
  pin_after_ = clock_.uptime() + pin_interval;
  if (tagged) return {};
  const bool has_expired = !tagged.error().is_transient() &&
                           CALVE_TRY(catalog_.load(name_)).metadata->find_snapshot(snapshot_id) == nullptr;
  return fail(has_expired ? ErrorKind::conflict : tagged.error().kind, "cannot set the tag {}: {}", pin_tag,
              tagged.error().message);
}

Result<> Publisher::renew_pin(const catalog::Table& table, Pace pace) {
  const iceberg::Snapshot* head = table.metadata->current_snapshot();
  const iceberg::Snapshot* pinned = pinned_snapshot(*table.metadata);
  if (head == nullptr || pinned == head) return {};
  const bool is_due =
      pace == Pace::final || clock_.uptime() >= pin_after_ ||
      (pinned != nullptr && head->sequence_number - pinned->sequence_number >= pin_distance_max);
  return is_due ? pin(table, head->id) : Result<>();
}

}  // namespace calve::delta
