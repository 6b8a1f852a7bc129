#include "operations/erasure.h"

#include <arrow/api.h>

#include "base/ranges.h"
#include "base/text.h"
#include "decode/source_field.h"
#include "ingest/continuity.h"
#include "ingest/dead_letters.h"
#include "ingest/ledger.h"
#include "maintain/archive.h"
#include "maintain/commit.h"
#include "maintain/reachability.h"
#include "operations/kafka_columns.h"
#include "table/columns.h"
#include "table/key_files.h"
#include "table/provenance.h"
#include "upsert/signature.h"
#include "upsert/tombstone_keeper.h"

namespace calve::operations {
namespace {

constexpr int tombstone_attempts_max = 30;
constexpr int passes_max = 3;

// What earlier changes of a mirror's row are known by.
struct RowIdentity {
  std::string kafka_key;
  std::optional<std::string> columns;
};

// True if any of the records was not known.
Result<bool> note_origins(const Sieve& sieve, const arrow::RecordBatch& rows, ingest::Erased& erased) {
  if (!sieve.names_records()) return false;
  const std::vector<bool> goes = CALVE_TRY(sieve.find_requested(rows));
  KafkaColumns columns(rows);
  bool has_news = false;
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    if (goes[row]) has_news |= erased.add_record(columns.partition(row), columns.record(row));
  }
  return has_news;
}

// Another mirror of the topic may be keyed by something that many people share, so its keys stay.
bool loses_keys(const ErasureScope::Target& target, const Sieve& sieve) {
  return target.test == ErasureScope::Target::Test::condition && sieve.knows_origins() &&
         target.table.metadata->properties.contains(upsert::signature_property);
}

Result<upsert::RowKeys> row_keys_of(const catalog::Table& mirror, const Sieve& sieve) {
  return upsert::RowKeys::of(sieve.fields(), CALVE_TRY(upsert::stored_keying(*mirror.metadata)).options);
}

// Where a field that the condition names has values that it does not see as they were sent.
std::vector<std::string> describe_missed_values(const shape::Columns& columns, const sql::RowSql& query) {
  std::vector<std::string> missed;
  for (const auto& [path, note] : columns.notes) {
    if (path.empty()) continue;
    const std::string& own = path.back();
    const std::string name = printable(shape::full_name(path));
    if (query.mentions(own)) {
      if (note.role == decode::Role::primary && note.encoding == decode::Encoding::json_text) {
        missed.push_back(fmt::format(
            "values in {} that the condition does not spell as JSON, with quotes round text", name));
      }
    } else if (note.role == decode::Role::overflow) {
      if (path.size() == 1 || query.mentions(path[0])) {
        missed.push_back(
            fmt::format("values that got no column, in {}; add that column to the condition", name));
      }
    } else if (note.key && query.mentions(own.substr(0, own.rfind("__")))) {
      missed.push_back(fmt::format("values of another {}, in {}; add that column to the condition",
                                   note.role == decode::Role::sibling ? "type" : "spelling", name));
    }
  }
  return missed;
}

}  // namespace

Erasure::Erasure(ErasureScope scope, Condition condition, ingest::Services services, size_t memory_bytes)
    : scope_(std::move(scope)),
      condition_(std::move(condition)),
      services_(services),
      upkeep_{services.catalog, services.control, services.clock, services.random, memory_bytes} {}

Result<> Erasure::reload(Target& target) const {
  target.table =
      CALVE_TRY(table::load_same_table(services_.catalog, target.table.name, target.table.metadata->uuid));
  return {};
}

// Rows on their way to dead letters or an archive are in no table.
Result<> Erasure::receive_pending() {
  for (Target& target : scope_.targets) {
    CALVE_TRY(reload(target));
    const table::Progress progress = CALVE_TRY(table::read_progress(*target.table.metadata));
    CALVE_TRY(
        ingest::DeadLetterTable(target.table.name, services_).drain(target.table.metadata->uuid, progress));
    CALVE_TRY(maintain::deliver(target.table, upkeep_));
  }
  return {};
}

// Voids the batches that are under way, so that whoever writes next knows what is erased. Nor can a rollback
// go back beyond this.
Result<> Erasure::hold_workers() {
  CALVE_TRY(erased_.store(services_.control));
  for (Target& target : scope_.targets) {
    CALVE_TRY(reload(target));
    const table::Progress progress = CALVE_TRY(table::read_progress(*target.table.metadata));
    if (progress.sources.empty() && !table::head_of(target.table)) continue;
    // A file of dead letters is kept for as long as the progress lists it.
    ingest::DeadLetterTable letters(target.table.name, services_);
    CALVE_TRY(letters.drain(target.table.metadata->uuid, progress));
    table::Commit commit{.files = {.is_rewrite = true},
                         .dead_letters_drained = letters.drained(),
                         .extras = table::mark_migration};
    CALVE_TRY(in_context(format_as(target.table.name),
                         maintain::PatientCommitter(target.table, std::move(commit), upkeep_).run()));
  }
  return receive_pending();
}

// It starts from all that was ever erased, so a run that was cut short is finished by the next.
Result<> Erasure::find_records(std::string secret) {
  erased_ = CALVE_TRY(ingest::Erased::load(services_.control, scope_.sources));
  if (!secret.empty()) erased_.set_secret(std::move(secret));
  std::set<ingest::KeyNames> key_names = erased_.key_names();
  for (const Target& target : scope_.targets)
    key_names.insert(CALVE_TRY(upsert::stored_keying(*target.table.metadata)).options.key);
  sieves_.clear();
  for (const Target& target : scope_.targets) {
    sieves_.push_back(CALVE_TRY(
        in_context(format_as(target.table.name), Sieve::of(scope_, target, condition_, erased_, key_names))));
  }

  for (const auto& [target, sieve] : std::views::zip(scope_.targets, sieves_)) {
    if (!sieve.names_records()) continue;
    const auto note = [&](const arrow::RecordBatch& rows, const std::vector<bool>&) {
      return note_origins(sieve, rows, erased_).transform([](bool) {});
    };
    CALVE_TRY(in_context(format_as(target.table.name), sieve.scan(target.table, note)));
  }
  for (const auto& [target, sieve] : std::views::zip(scope_.targets, sieves_))
    CALVE_TRY(in_context(format_as(target.table.name), find_keys(target, sieve)));
  return {};
}

// A key goes with its row. If that has been deleted, it goes with what the files still have of it.
Result<> Erasure::find_keys(const Target& mirror, const Sieve& sieve) {
  if (!loses_keys(mirror, sieve)) return {};
  const iceberg::TableMetadata& metadata = *mirror.table.metadata;
  const upsert::Options keying = CALVE_TRY(upsert::stored_keying(metadata)).options;
  const upsert::RowKeys row_keys = CALVE_TRY(row_keys_of(mirror.table, sieve));
  ingest::KeyNames names = keying.key;
  for (const std::string& name : keying.key) {
    if (std::string nanos = name + std::string(decode::remainder_suffix); metadata.schema().resolve(nanos))
      names.push_back(std::move(nanos));
  }
  std::map<std::string, RowIdentity> found;
  bool has_hidden = false;
  const auto take = [&](bool are_kept, const arrow::RecordBatch& rows,
                        const std::vector<bool>& is_live) -> Result<> {
    const std::vector<bool> goes = CALVE_TRY(sieve.find_all(rows));
    const auto reader = CALVE_TRY(row_keys.read(rows));
    const auto by_columns = CALVE_TRY(ingest::keys_in(sieve.fields(), rows, names));
    KafkaColumns origins(rows);
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      std::string key;
      if (goes[row] == are_kept || !reader.append_key(row, key)) continue;
      if (are_kept && is_live[row]) found.erase(key);
      if (!are_kept) found[key] = {std::string(origins.record(row).key), by_columns[row]};
      has_hidden |= !is_live[row];
    }
    return {};
  };
  CALVE_TRY(sieve.scan(mirror.table, std::bind_front(take, false)));
  if (has_hidden) CALVE_TRY(sieve.scan(mirror.table, std::bind_front(take, true)));

  // A table that takes only some of a topic's records may share its keys with other things.
  const std::string owner = format_as(mirror.table.name);
  const bool has_whole_topic = !metadata.properties.contains(ingest::route_property) &&
                               CALVE_TRY(table::read_provenance(metadata.properties)).sql.empty();
  const bool has_kafka_key = keying.key.empty() || keying.mode == upsert::Mode::debezium;
  for (const std::string& source : CALVE_TRY(table::read_progress(metadata)).sources | std::views::keys) {
    const std::string topic = ingest::topic_of(source).value_or("");
    for (const auto& [kafka_key, columns] : found | std::views::values) {
      if (has_kafka_key && !kafka_key.empty())
        erased_.add_key(topic, has_whole_topic ? "" : owner, {}, kafka_key);
      if (!keying.key.empty() && columns) erased_.add_key(topic, owner, names, *columns);
    }
  }
  add_all(index_keys_[mirror.table.name], found | std::views::keys);
  return {};
}

// A row that was not read from Kafka has earlier versions that only its key can tell.
Result<> Erasure::mark_by_key(const Target& target, const Sieve& sieve, const arrow::RecordBatch& rows,
                              std::vector<bool>& goes) {
  const auto& keys = index_keys_[target.table.name];
  if (keys.empty()) return {};
  const upsert::RowKeys row_keys = CALVE_TRY(row_keys_of(target.table, sieve));
  const auto reader = CALVE_TRY(row_keys.read(rows));
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    if (std::string key; reader.append_key(row, key) && keys.contains(key)) goes[row] = true;
  }
  return {};
}

Reviser::Revision Erasure::removal(const Target& target, const Sieve& sieve) {
  Reviser::Revision revision{.erases = true};
  add_all(revision.columns, sieve.stored_fields() | std::views::transform(&iceberg::Field::name));
  revision.edit = [&](const Batch& rows) -> Result<Batch> {
    const Batch seen = CALVE_TRY(sieve.select(*rows));
    if (CALVE_TRY(note_origins(sieve, *seen, erased_))) {
      // Once these rows have gone, a run that begins anew could not find their records in other tables.
      CALVE_TRY(erased_.store(services_.control));
      has_latecomers_ = true;
    }
    std::vector<bool> goes = CALVE_TRY(sieve.find_all(*seen));
    CALVE_TRY(mark_by_key(target, sieve, *seen, goes));
    std::vector<int64_t> kept;
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      if (!goes[row]) kept.push_back(row);
    }
    return table::select_rows(rows, kept);
  };
  return revision;
}

Result<int64_t> Erasure::remove_rows(Target& target, const Sieve& sieve) {
  Reviser reviser(removal(target, sieve), upkeep_);
  target.table = CALVE_TRY(reviser.run(target.table));
  verdicts_[target.table.metadata->uuid] = reviser.verdicts();
  return reviser.rows_left_out();
}

Result<> Erasure::remove_tombstones(Target& mirror) {
  const bool is_asked_about =
      condition_.mentions && (mirror.test == Target::Test::condition || condition_.mentions->is_telling());
  const auto goes = [&, &keys = index_keys_[mirror.table.name]](std::string_view key) {
    // Its first byte says what kind of key it is.
    return keys.contains(key) ||
           (is_asked_about && !key.empty() && condition_.mentions->are_in(std::array{key.substr(1)}));
  };
  for (int attempts = 0; attempts < tombstone_attempts_max; ++attempts) {
    CALVE_TRY(reload(mirror));
    const table::Tombstones before = CALVE_TRY(table::read_tombstones(*mirror.table.metadata));
    const auto after = table::unless_overtaken(
        services_.catalog, mirror.table,
        upsert::drop_tombstones(mirror.table, goes, {services_.catalog, services_.clock, services_.random}));
    if (!after && after.error().kind == ErrorKind::conflict) continue;
    const bool has_dropped_some = CALVE_TRY(after) != before;
    if (!has_dropped_some && !before.has_former_keys()) return {};
    table::Tombstones next = *after;
    table::Commit commit{.files = {.is_rewrite = true}};
    for (const table::TombstoneFile& file : after->files) {
      if (!std::ranges::contains(before.files, file)) commit.promised_files.push_back(file.location);
    }
    commit.precondition = [&](const catalog::Table& now) {
      return table::read_tombstones(*now.metadata).transform([&](const auto& stored) {
        // Former files go unread, so for their sake alone the table need not stand still.
        if (!has_dropped_some) next = stored;
        return !has_dropped_some || stored == before;
      });
    };
    commit.extras = [&](int64_t sequence) {
      iceberg::TableChange change = table::mark_migration(sequence);
      next.forget_former(sequence);
      change.updates.emplace_back(
          iceberg::SetProperties{{{std::string(table::tombstones_property), to_json(next)}}});
      return change;
    };
    if (CALVE_TRY(maintain::PatientCommitter(mirror.table, std::move(commit), upkeep_).run()))
      return reload(mirror);
  }
  return fail(ErrorKind::conflict, "its deletes keep coming; pause it, and erase again");
}

Result<> Erasure::note_leftovers(const Target& target, const catalog::Table& before, const Sieve& sieve,
                                 int64_t rows_to_go) {
  const iceberg::TableMetadata& metadata = *target.table.metadata;
  const table::Progress progress = CALVE_TRY(table::read_progress(metadata));
  const auto note = [&](const std::string& text) {
    scope_.leftovers.push_back(fmt::format("{}: {}", target.table.name, text));
  };
  table::Inventory inventory;
  CALVE_TRY(inventory.refresh(before));
  const std::vector<std::string> folders = maintain::folders_of(metadata);
  int64_t rows = -rows_to_go;
  bool has_outside_files = false;
  for (const table::LiveFile entry : inventory.data_files()) {
    rows += entry->file.record_count - inventory.count_deleted_rows(entry);
    has_outside_files |=
        std::ranges::none_of(folders, std::bind_front(maintain::is_within, entry->file.location));
  }
  if (has_outside_files) note("the files outside its folders, which Calve never deletes");
  if (std::ranges::any_of(inventory.delete_files(),
                          [](table::LiveFile entry) { return table::is_by_equality(entry->file); }))
    note("the values in another engine's equality deletes; run `calve maintain`, and erase again");
  if (!sieve.knows_origins() && progress.follows_a_source() &&
      !metadata.properties.contains(ingest::ledger_property)) {
    note(
        "it has no column _kafka, so its rows are found only by the condition, and may come back if read "
        "again");
  }
  if (target.test == Target::Test::text && rows > 0) {
    note(fmt::format("{} with no row{}; look with `calve dlq`, and erase again after discarding any",
                     format_count(rows, "dead letter"),
                     condition_.mentions ? ", and without the values as text"
                                         : ", which this condition cannot be put to"));
  }
  if (target.test != Target::Test::condition) return {};

  if (const auto column = sieve.absent_column(); column && rows > 0)
    note(fmt::format("it has no column '{}', so the condition took that as null", printable(*column)));
  for (const std::string& missed :
       describe_missed_values(CALVE_TRY(shape::shape_of(metadata)).value, condition_.query))
    note(missed);
  for (const auto& [field, action] : CALVE_TRY(table::read_provenance(metadata.properties)).masks) {
    if (!condition_.query.mentions(split(field, '.').back())) continue;
    note(fmt::format("any rows that the condition names by the original values of {}, which are masked{}",
                     printable(field), action == "hash" ? "; name them by their hashes" : ""));
  }
  if (!CALVE_TRY(table::read_tombstones(metadata)).files.empty()) {
    note(
        "the keys of rows deleted earlier, and values held for a change of key; erase again after the "
        "horizon");
  }
  if (!CALVE_TRY(table::read_key_files(metadata)).empty() &&
      progress.sources.contains(table::pushed_source) &&
      progress.sources.at(table::pushed_source).partitions.begin()->second.outcomes.dead_letters > 0)
    note("the errors that requests were answered with, until idempotency_window has passed");
  return {};
}

Result<std::vector<Erasure::Share>> Erasure::count() {
  CALVE_TRY(find_records(""));
  std::vector<Share> shares;
  for (const auto& [target, sieve] : std::views::zip(scope_.targets, sieves_)) {
    Share& share = shares.emplace_back(target.table.name, target.table.metadata->uuid);
    CALVE_TRY(sieve.scan(
        target.table, [&](const arrow::RecordBatch& rows, const std::vector<bool>& is_live) -> Result<> {
          for (const auto [goes, is_shown] : std::views::zip(CALVE_TRY(sieve.find_all(rows)), is_live))
            share.rows += goes && is_shown ? 1 : 0;
          return {};
        }));
    CALVE_TRY(note_leftovers(target, target.table, sieve, share.rows));
  }
  return shares;
}

Result<> Erasure::clear(Target& target, const Sieve& sieve, bool notes_leftovers) {
  CALVE_TRY(reload(target));
  CALVE_TRY(find_keys(target, sieve));
  // Also before the rows, since a run that begins anew knows the keys only from those.
  CALVE_TRY(remove_tombstones(target));
  const catalog::Table before = target.table;
  const int64_t rows = CALVE_TRY(remove_rows(target, sieve));
  CALVE_TRY(remove_tombstones(target));
  rows_removed_[target.table.metadata->uuid] += rows;
  return notes_leftovers ? note_leftovers(target, before, sieve, rows) : Result<>();
}

// Until the workers were held, a rollback, a retry or a move to an archive could put rows into a table that
// had been cleared.
Result<bool> Erasure::stays_clear() {
  for (const auto& [target, sieve] : std::views::zip(scope_.targets, sieves_)) {
    CALVE_TRY(reload(target));
    Reviser reviser(removal(target, sieve), upkeep_, std::move(verdicts_[target.table.metadata->uuid]));
    if (!CALVE_TRY(in_context(format_as(target.table.name), reviser.find_due(target.table))).empty())
      return false;
  }
  return true;
}

Result<> Erasure::clear_targets() {
  CALVE_TRY(receive_pending());
  CALVE_TRY(find_records(CALVE_TRY(ingest::Erased::secret(services_.control))));
  CALVE_TRY(hold_workers());
  for (int pass = 0; pass < passes_max; ++pass) {
    has_latecomers_ = false;
    for (const auto& [target, sieve] : std::views::zip(scope_.targets, sieves_))
      CALVE_TRY(in_context(format_as(target.table.name), clear(target, sieve, pass == 0)));
    CALVE_TRY(hold_workers());
    // Rows that have come since they were looked for go too. Other tables may have taken their records
    // meanwhile, so then it takes another pass.
    if (!has_latecomers_ && CALVE_TRY(stays_clear())) return {};
  }
  scope_.leftovers.emplace_back("records that meet the condition and keep coming; erase again once they end");
  return {};
}

Result<std::vector<Erasure::Share>> Erasure::carry_out() {
  // A table's first dead letter or archived row makes another table, as does a route's new value.
  for (int round = 1;; ++round) {
    CALVE_TRY(clear_targets());
    ErasureScope latest = CALVE_TRY(scope_.anew(services_.catalog));
    const std::vector<catalog::TableName> newcomers = latest.beyond(scope_);
    if (newcomers.empty() || round == passes_max) {
      for (const catalog::TableName& name : newcomers)
        scope_.leftovers.push_back(fmt::format("{}, which was made meanwhile; erase again", name));
      scope_.models = std::move(latest.models);
      break;
    }
    scope_ = std::move(latest);
  }
  std::vector<Share> shares;
  shares.reserve(scope_.targets.size());
  for (const Target& target : scope_.targets) {
    const std::string& uuid = target.table.metadata->uuid;
    shares.emplace_back(target.table.name, uuid, rows_removed_[uuid]);
  }
  return shares;
}

}  // namespace calve::operations
