#pragma once

#include <memory>
#include <optional>

#include "control/control.h"
#include "upsert/drafts.h"
#include "upsert/follower.h"
#include "upsert/row_stager.h"
#include "upsert/tombstone_keeper.h"

namespace calve::upsert {

// Applies changes to one keyed table, a commit at a time: stage() as often as needed, close(), and commit().
//
// Its index has the staged changes too, and cannot take them back. So after a commit that is not applied, or
// any failure but a transient one of commit(), destroy it; another builds its index from the table. Not
// thread-safe.
class KeyedWriter {
 public:
  KeyedWriter(Options options, Purpose purpose, const IndexLimits& limits, Environment environment);
  KeyedWriter(const KeyedWriter&) = delete;
  KeyedWriter& operator=(const KeyedWriter&) = delete;
  // Removes the staged files unless a commit may name them.
  ~KeyedWriter();

  // Builds the index, which the first stage() would otherwise do.
  Result<> warm_up(const catalog::Table& table);
  // `target` has the schema of the group's rows, and is the same pointer for as long as they can share a
  // file.
  Result<Verdicts> stage(const std::shared_ptr<const catalog::Table>& target, ChangeGroup group);
  // Before any stage(): has the commit remove all the rows that there are, and forget all deleted keys.
  Result<> clear(const catalog::Table& target);
  // Makes what is staged durable.
  Result<> close();
  [[nodiscard]] bool has_staged() const { return base_.has_value(); }

  // Commits what is staged together with `commit`, which has no files. Where other writers have changed the
  // rows meanwhile, it works out its deletes again. After a transient failure, call it again.
  Result<table::Committed> commit(const table::Commit& commit);

  // What only a commit frees.
  [[nodiscard]] size_t staged_bytes() const { return rows_.memory_bytes(); }
  [[nodiscard]] const KeyIndex& index() const { return index_; }

 private:
  // The deletes for one version of the table, on their way to it.
  struct Attempt {
    catalog::Table base;
    std::vector<iceberg::DataFile> delete_files;
    std::optional<table::Committer> committer;
  };

  Result<> begin(const catalog::Table& target);
  Result<> load_base(const catalog::Table& target);
  Result<> follow_base();
  Result<> apply(const catalog::Table& target, ChangeGroup group, std::span<const Image> changes,
                 Verdicts& verdicts);
  Result<> write(const catalog::Table& target, ChangeGroup group, Resolution resolution);
  Result<Verdict> truncate(const catalog::Table& target, const Changes& changes, int64_t row);
  Result<> mark_deleted(const catalog::Table& target, const IndexedFile& file, iceberg::Positions rows,
                        const Changes& changes, int64_t row);

  [[nodiscard]] Result<bool> has_other_writer(const catalog::Table& now) const;
  Result<bool> prepare(const catalog::Table& now, table::Commit commit);
  void on_committed();

  Options options_;
  Purpose purpose_;
  Environment environment_;
  Placeholders placeholders_;
  KeyIndex index_;
  Follower follower_;
  TombstoneKeeper tombstones_;
  RowStager rows_;
  bool has_spilled_ = false;

  // These last from the first stage() to the commit.
  std::unique_ptr<control::Turn> turn_;
  std::optional<catalog::Table> base_;
  table::Progress base_progress_;
  bool has_truncated_ = false;
  bool may_be_committed_ = false;
  std::optional<Attempt> attempt_;
};

}  // namespace calve::upsert
