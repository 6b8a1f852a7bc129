#pragma once

#include <map>
#include <memory>

#include "maintain/survey.h"

namespace calve::maintain {

// Looks after one table: finds its chores, and keeps account of how they went. A task that fails rests for a
// while, and the others go on. Its calls wait, and may come from any thread, one at a time.
class Keeper {
 public:
  using Listener =
      std::function<void(const catalog::TableName& table, Task task, const Result<std::string>& outcome)>;

  // With a request, a task that has failed does not run again. `listener` hears of each change and each
  // failure.
  Keeper(Options options, std::optional<Request> request, Environment environment, Listener listener);
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;

  // What is due, in the order to do it. It writes nothing. The chores must end before the next call.
  std::vector<Chore> survey();
  // False if what an earlier chore ran into forbids it.
  [[nodiscard]] bool may_start(Task task) const;
  // After the chore's labour, with what came of that.
  void finish(const Chore& chore, const Result<>& laboured);
  // May be called while a chore's labour runs, which can take long on a busy machine.
  void expire_meanwhile();
  // Stores how the tasks went, for `calve status`.
  void publish();

  // Surveys and works until nothing is due.
  void run(const std::stop_token& stop = {});

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Inventory& inventory() const { return memory_->inventory; }
  // Of the version that was last surveyed.
  [[nodiscard]] const std::string& metadata_location() const { return metadata_location_; }

 private:
  struct Trouble {
    Error error;
    int count = 0;  // In a row.
    Duration rests_until{};
  };

  Result<std::vector<Chore>> find_chores();
  Result<std::optional<Survey>> begin_survey(const catalog::Table& table);
  [[nodiscard]] bool is_resting(Task task) const;
  [[nodiscard]] bool has_seen_damage() const;
  void note_all_is_well(Task task);
  void note_success(Task task, const std::string& change);
  void note_failure(Task task, const Error& error);
  void recall_report(const catalog::Table& table);

  Options options_;
  std::optional<Request> request_;
  Environment environment_;
  Listener listener_;

  std::string uuid_;
  std::string metadata_location_;
  std::unique_ptr<Memory> memory_ = std::make_unique<Memory>();
  std::map<Task, Trouble> troubles_;
  // In a request, those that only other writers have made more work for since they ran.
  std::set<Task> settled_;
  control::MaintenanceReport report_;
  control::MaintenanceReport published_;
};

}  // namespace calve::maintain
