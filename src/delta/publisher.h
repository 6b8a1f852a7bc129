#pragma once

#include <functional>
#include <stop_token>

#include "delta/translator.h"

namespace calve::delta {

// How far a log is behind its table.
struct Standing {
  std::optional<int64_t> version;
  std::optional<iceberg::SnapshotId> snapshot_id;  // That the version shows.
  Protocol protocol;
  int64_t versions_behind = 0;
  std::optional<Instant> behind_since;
  // Columns that some files have under other names, which readers that ignore field ids get wrong.
  std::vector<std::string> misnamed_columns;
  std::string obstacle;  // What stops publishing until a person sees to it.
};

// It writes nothing. Only an outage is a failure.
Result<Standing> find_standing(catalog::Catalog& catalog, const catalog::TableName& name, Clock& clock,
                               Random& random);

// Keeps one table's Delta log up with Iceberg's commits. It can be stopped at any point, and any number may
// work on one table at once. Its calls wait, and may come from any thread, one at a time.
class Publisher {
 public:
  // Nothing if the table is not to be published.
  using Policy = std::function<Result<std::optional<Retention>>(const iceberg::TableMetadata&)>;

  Publisher(catalog::Catalog& catalog, catalog::TableName name, Policy policy, Clock& clock, Random& random)
      : catalog_(catalog),
        name_(std::move(name)),
        policy_(std::move(policy)),
        clock_(clock),
        random_(random) {}

  enum class Pace {
    steady,  // It will be called again soon, so housekeeping can wait until it is worth its cost.
    final,
  };
  struct Round {
    bool is_wanted = true;  // By the policy.
    int64_t versions_added = 0;
    bool has_more_to_do = false;
  };
  // A table that does not exist yet needs nothing. After a failure the call can be repeated.
  Result<Round> run(Pace pace, const std::stop_token& stop = {});

  [[nodiscard]] const catalog::TableName& name() const { return name_; }
  // By the policy, when a run last got as far as asking it.
  [[nodiscard]] std::optional<bool> is_wanted() const { return is_wanted_; }
  // As of the last run, and only as far as the lag.
  [[nodiscard]] const Standing& standing() const { return standing_; }

 private:
  Result<> work_on(catalog::Table& table, const Retention& retention, Pace pace, const std::stop_token& stop,
                   Round& round);
  Result<> publish_backlog(const catalog::Table& table, const std::stop_token& stop, Round& round);
  Result<> catch_up(catalog::Table& table);
  Result<> publish(const catalog::Table& table, const Step& step);
  Result<> pin(const catalog::Table& table, iceberg::SnapshotId snapshot_id);
  Result<> renew_pin(const catalog::Table& table, Pace pace);

  catalog::Catalog& catalog_;
  catalog::TableName name_;
  Policy policy_;
  Clock& clock_;
  Random& random_;

  std::optional<bool> is_wanted_;
  std::string identity_;  // The table's UUID and location.
  std::optional<Log> log_;
  Translator translator_;
  Standing standing_;
  Duration look_after_{};
  Duration pin_after_{};
  Duration sweep_after_{};
};

}  // namespace calve::delta
