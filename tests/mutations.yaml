# Each entry breaks one guarantee on purpose. ./dev mutate shows that its test then fails.
- breaks: A table forgets its progress when another engine writes the newest snapshot.
  file: src/table/progress.cc
  old: '  const auto property = table.properties.find(progress_key);'
  new: "  if (const Snapshot* head = table.current_snapshot(); head && !has_progress(*head)) return Progress{};\n\
    \  const auto property = table.properties.find(progress_key);"
  folder: ingest
  filter: WorkerTest.ProgressSurvivesAnotherEnginesCompactionAndExpiry

- breaks: A batch commits although another worker has already committed its offsets.
  file: src/table/committer.cc
  old: if (partition.position.next != advance.expected) return std::nullopt;
  new: if (false && partition.position.next != advance.expected) return std::nullopt;
  folder: ingest
  filter: WorkerTest.AZombiesCommitIsRefused

- breaks: An unanswered commit is acknowledged as if it had landed.
  file: src/table/committer.cc
  old: '  if (sent) return Committed{CommitOutcome::applied, *std::move(sent)};'
  new: "  if (sent) return Committed{CommitOutcome::applied, *std::move(sent)};\n  if (sent.error().kind == ErrorKind::unknown_outcome)\
    \ return Committed{CommitOutcome::applied, base};"
  folder: push
  filter: Lander.AnOutageAfterAnUnansweredCommitLeavesItInDoubt

- breaks: Progress moves past bad records without writing their dead letters.
  file: src/ingest/destination.cc
  old: if (!batch.dead_letters.empty()) commit.dead_letters =
  new: if (false && !batch.dead_letters.empty()) commit.dead_letters =
  folder: ingest
  filter: RouterTest.ReadsTheTopicOnceAndLeavesQuietTablesAlone

- breaks: A table keeps waiting after the broker comes back.
  file: src/ingest/table_task.cc
  old: '  health_.clear(Cause::source);

    '
  new: ''
  folder: ingest
  filter: WorkerTest.ABrokerOutageIsWaitedOut

- breaks: A table reads a re-created topic from its old offsets.
  file: src/ingest/continuity.cc
  old: if (!topic_id.empty() && topic_id != topic.id) {
  new: if (false && !topic_id.empty() && topic_id != topic.id) {
  folder: ingest
  filter: WorkerTest.ARecreatedTopicStopsTheTableEvenWhileItIsBeingRead

- breaks: A route reads past a cut that lies between its floor and what it has routed.
  file: src/ingest/table_task.cc
  old: const table::Position furthest = pipeline_->furthest(partition);
  new: const table::Position furthest = pipeline_->position(partition);
  folder: ingest
  filter: RouterTest.NoticesATruncationWhereverItsFloorStands

- breaks: A JSON number that a double cannot hold is rounded.
  file: src/decode/json_number.cc
  old: 'return kept ? std::optional(value) : std::nullopt;'
  new: 'return (kept || true) ? std::optional(value) : std::nullopt;'
  folder: shape
  filter: Inference.BigNumbersBesideAFractionAreExact

- breaks: A keyed table's delete files are committed as equality deletes.
  file: src/table/position_deletes.cc
  old: file.description.content = iceberg::FileContent::position_deletes;
  new: file.description.content = iceberg::FileContent::equality_deletes;
  folder: service
  filter: Simulation.AnUpdateDeletesByPosition

- breaks: A frozen worker commits files that orphan removal has deleted.
  file: src/table/committer.cc
  old: if (is_too_late(*shaped.metadata)) return
  new: if (false && is_too_late(*shaped.metadata)) return
  folder: maintain
  filter: Deletion.ACommitThatWaitedPastTheCutOffIsRefused

- breaks: Scans ignore another engine's unpartitioned equality deletes.
  file: src/table/delete_index.cc
  old: '  gather(global_);

    '
  new: ''
  folder: table
  filter: ScanReader.EqualityDeletesApplyToOlderDataOfTheirPartition

- breaks: The key index grows past its memory budget and never spills to disk.
  file: src/upsert/hash_slots.cc
  old: budget_->try_take((count - before) * sizeof(Slot))) {
  new: budget_->try_take((count - before) * sizeof(Slot)) || true) {
  folder: upsert
  filter: KeyIndex.DeadRowsDoNotPileUpOnDisk

- breaks: An idle table gets an empty commit at every refresh.
  file: src/ingest/destination.cc
  old: '  CALVE_TRY(dead_letters_.drain(uuid_, CALVE_TRY(table::read_progress(*table.metadata))));'
  new: "  CALVE_TRY(dead_letters_.drain(uuid_, CALVE_TRY(table::read_progress(*table.metadata))));\n  CALVE_TRY(table::Committer(environment_.catalog,\
    \ options_->name, table::Commit{.table_uuid = uuid_},\n                             environment_.clock, environment_.random).run());"
  folder: ingest
  filter: WorkerTest.AnIdleTableGetsNoCommits

- breaks: A rollback goes unnoticed once another engine has expired the snapshot that it went back to.
  file: src/table/progress.cc
  old: if (oldest.parent_id == progress.snapshot_id) return true;
  new: if (oldest.parent_id) return true;
  folder: ingest
  filter: WorkerTest.ARollbackIsNoticedAfterAnotherEngineHasExpiredWhatItWentBackTo

- breaks: Maintenance takes a snapshot that expires while it is read for damage.
  file: src/maintain/survey.cc
  old: CALVE_TRY(table::unless_overtaken(environment.catalog, table, memory.inventory.refresh(table)));
  new: CALVE_TRY(memory.inventory.refresh(table));
  folder: maintain
  filter: Overtaking.IsNeverTakenForDamageAndChangesNoRow

- breaks: A rollback forgets the deletes whose tombstones have been merged or spent since its snapshot.
  file: src/table/tombstone_history.cc
  old: if (is_later(file) || until <= sequence) continue;
  new: if (is_later(file) || until <= sequence || true) continue;
  folder: table
  filter: TombstoneHistoryTest.GivesEachSnapshotItsOwnFilesInOrderThroughAnyRollbacks
