#pragma once

#include <memory>
#include <optional>
#include <set>

#include "base/scheduler.h"
#include "ingest/destination.h"
#include "ingest/health.h"
#include "ingest/intake.h"
#include "ingest/late_rejects.h"
#include "ingest/log_ends.h"

namespace calve::ingest {

// Keeps one table fed. It decides when to seal, commit, wait and stop, and leaves the waiting to a
// Destination on the I/O pool, one call at a time. For the coordinating thread only.
class TableTask {
 public:
  TableTask(TableOptions options, const Limits& limits, Scheduler& scheduler, Environment environment);

  // Starts whatever is due.
  void step();

  void on_survey(Instant time, const Result<kafka::Topics>& topics);
  // Takes its share of the partitions that the group has given this worker. A table that has one writer takes
  // all of its own or none, as the worker has the first or not.
  void follow_group(const std::set<kafka::Partition>& assigned);
  [[nodiscard]] const std::set<kafka::Partition>& owned() const { return owned_; }
  // It has records to commit before the group should give that partition to another worker.
  [[nodiscard]] bool holds_back(const kafka::Partition& partition) const;
  // Only while there is an intake(), and from no later than its position.
  void on_records(const kafka::Partition& partition, std::span<const kafka::Record> records);
  void on_read_failure(const kafka::Partition& partition, const Error& error);
  // It does not open until this is null again.
  void await(const TableTask* table) { awaited_ = table; }
  [[nodiscard]] bool has_begun() const { return view_ || is_calling_; }
  [[nodiscard]] const TableTask* awaited() const { return awaited_; }

  // Commits the records in hand without waiting for the freshness to run out.
  void hurry() { is_hurried_ = true; }
  // Likewise, and takes no more.
  void wind_down() { is_winding_down_ = true; }
  // Likewise, until it is resumed.
  void set_paused(bool is_paused) { is_paused_ = is_paused; }
  [[nodiscard]] bool is_paused() const { return is_paused_; }

  // Where records go, or null while the table takes none.
  [[nodiscard]] Intake* intake() const { return is_taking_ ? pipeline_.get() : nullptr; }
  // Changes whenever intake() or its positions do, other than by being fed.
  [[nodiscard]] uint64_t intake_version() const {
    return intake_version_ + (pipeline_ ? pipeline_->seeks() : 0);
  }
  [[nodiscard]] Intake* pipeline() const { return pipeline_.get(); }

  // A route's tables, while it is open.
  [[nodiscard]] std::vector<TableTask*> routed_tables() const {
    return pipeline_ ? pipeline_->tables() : std::vector<TableTask*>{};
  }

  [[nodiscard]] const TableOptions& options() const { return *options_; }
  [[nodiscard]] const Health& health() const { return health_; }
  // As last loaded. Null until the table has opened once.
  [[nodiscard]] const table::Progress* progress() const { return view_ ? &view_->progress : nullptr; }
  [[nodiscard]] control::TableReport report() const;
  // Offsets not yet read, as of the last survey.
  [[nodiscard]] std::optional<int64_t> unread() const;
  [[nodiscard]] int64_t records_read() const { return records_read_; }
  // The table, by whichever workers, has reached the ends that this one first saw.
  [[nodiscard]] bool is_caught_up() const;
  // Nothing is in hand or under way.
  [[nodiscard]] bool is_settled() const;
  // A route has done what it can, and is kept from catching up by a table that has stopped or waited this
  // long.
  [[nodiscard]] bool is_held_back(Duration patience) const;

  // The rest is for a route, to drive one of its tables.

  // No batch commits until `gate` lets it.
  void set_gate(std::function<bool(const Batch&)> gate) { gate_ = std::move(gate); }
  // The table has every record of its own that lies before these positions.
  void set_floor(const table::Progress& floor);
  void seal_if_due(Duration patience);
  [[nodiscard]] bool is_at_gate() const { return batch_ && gate_ && !gate_(*batch_); }
  [[nodiscard]] bool is_committing() const {
    return pipeline_ && !pipeline_->is_empty() && !pipeline_->can_seal();
  }
  // It has work in hand that it is getting on with.
  [[nodiscard]] bool is_busy() const;

 private:
  // Setting a table's offsets, or replacing the table, begins a new one.
  using Incarnation = std::pair<std::string, int64_t>;
  static Incarnation incarnation_of(const TableView& view) {
    return {view.uuid, view.progress.restart_sequence};
  }

  [[nodiscard]] kafka::Partition lease() const { return {std::ranges::min(options_->topics), 0}; }
  void own(const std::set<kafka::Partition>& wanted);
  void on_assigned(const kafka::Partition& partition);
  void on_revoked(const kafka::Partition& partition);

  void drive_pipeline();
  [[nodiscard]] Duration patience() const;
  [[nodiscard]] Duration refresh_interval() const;
  [[nodiscard]] bool is_urgent() const;
  [[nodiscard]] bool has_read_first_ends() const;
  [[nodiscard]] bool has_just_caught_up() const;
  void update_intake();

  template <typename Work, typename Done>
  void call(Health::Cause cause, Work work, Done done);
  void on_opened(Destination::Opened opened);
  void on_committed(Destination::Outcome outcome);
  void update(TableView view);
  void on_error(Health::Cause cause, const Error& error);
  void start_over();

  // Its progress, or its route's where that is further.
  [[nodiscard]] table::Progress reached() const;
  [[nodiscard]] int64_t committed(const kafka::Partition& partition) const;
  [[nodiscard]] std::optional<int64_t> lag() const;
  [[nodiscard]] std::string warning() const;
  [[nodiscard]] Duration now() const { return environment_.clock.uptime(); }

  std::shared_ptr<const TableOptions> options_;
  const Limits& limits_;
  Scheduler& scheduler_;
  Environment environment_;
  Health health_;
  std::optional<TableView> view_;
  std::shared_ptr<LateRejects> late_rejects_;
  std::string warning_;
  std::string logged_warning_;
  bool has_committed_rows_ = false;
  const TableTask* awaited_ = nullptr;
  LogEnds ends_;
  table::Progress before_survey_;
  std::function<bool(const Batch&)> gate_;
  table::Progress floor_;

  // These last from a successful open to the next start_over().
  std::shared_ptr<Destination> destination_;
  std::unique_ptr<Intake> pipeline_;
  std::shared_ptr<const Batch> batch_;  // Being committed, or in doubt.
  std::optional<Error> interruption_;   // Reading has ended; what is in hand is committed first.

  bool is_calling_ = false;
  Duration refresh_after_{};
  // Opening the table would not find this stop's cause again, so it holds for the whole incarnation.
  std::optional<Incarnation> stopped_in_;

  std::set<kafka::Partition> owned_;
  std::set<kafka::Partition> revoked_;
  bool has_lease_ = false;
  bool was_writer_ = false;
  // A new partition's last owner has just committed, so its position is loaded before it is read.
  uint64_t assignments_ = 0;
  uint64_t assignments_loaded_ = 0;
  std::optional<Duration> congested_since_;
  bool is_taking_ = false;
  uint64_t intake_version_ = 0;
  int64_t records_read_ = 0;

  bool is_hurried_ = false;
  bool is_winding_down_ = false;
  bool is_paused_ = false;
  Duration commit_time_{};  // From seal to commit: the recent peak.
  Duration exposure_{};     // Of one attempt to commit: the recent mean.
  Duration head_start_{};   // How much sooner than usual the next batch is sealed.
  Jobs jobs_;
};

}  // namespace calve::ingest
