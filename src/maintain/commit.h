#pragma once

#include "maintain/options.h"
#include "table/committer.h"

namespace calve::maintain {

// Commits with more patience than ingestion has, since here a lost race wastes more work.
class PatientCommitter {
 public:
  PatientCommitter(const catalog::Table& table, table::Commit commit, Environment environment);

  // False if the commit is void. One that has written no files of its own is never void by an orphan cut-off.
  Result<bool> run();
  // After anything but success. True if its added files can be removed.
  bool abandon() { return committer_->abandon(*store_); }

 private:
  std::shared_ptr<storage::ObjectStore> store_;
  Environment environment_;
  std::optional<table::Commit> spare_;  // If it can be begun anew.
  std::optional<table::Committer> committer_;
};

// Fails with `needs_decision` after a rollback that nobody has settled. Maintenance would hide its traces.
Result<> check_not_rolled_back(const catalog::Table& table);

}  // namespace calve::maintain
