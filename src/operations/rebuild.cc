#include "operations/rebuild.h"

#include "base/text.h"
#include "ingest/continuity.h"
#include "ingest/departure.h"
#include "ingest/mask_notes.h"
#include "operations/receipt.h"
#include "operations/redraft.h"
#include "sql/row_sql.h"
#include "table/provenance.h"

namespace calve::operations {
namespace {

using ingest::source_of;

constexpr size_t chunk_bytes = 2_MiB;
constexpr int attempts_max = 50;
constexpr Duration source_patience = 2min;

Result<std::optional<control::Heartbeat>> find_worker(const catalog::TableName& name,
                                                      ingest::Services services) {
  for (const control::Heartbeat& worker : CALVE_TRY(services.control.heartbeats())) {
    if (worker.is_alive(services.clock.now()) &&
        std::ranges::contains(worker.tables, format_as(name), &control::TableReport::name))
      return worker;
  }
  return std::nullopt;
}

// A worker records its logic when it opens the table.
Result<> check_workers_agree(const ingest::TableOptions& options, const catalog::Table& table,
                             ingest::Services services) {
  if (CALVE_TRY(table::read_provenance(table.metadata->properties)) ==
      CALVE_TRY(table::read_provenance(options.properties)))
    return {};
  const auto worker = CALVE_TRY(find_worker(options.name, services));
  if (!worker) return {};
  return fail(ErrorKind::needs_decision,
              "a worker (process {} on {}) runs it with other logic, and would go on with that; stop the "
              "workers, or restart them "
              "with this configuration first",
              worker->process_id, worker->host);
}

// Where the table has read further than the source, if anywhere.
std::optional<kafka::Partition> find_lead(const ingest::TableOptions& options, const table::Progress& own,
                                          const table::Progress& source) {
  for (const std::string& topic : options.topics) {
    if (!own.sources.contains(source_of(topic))) continue;
    for (const auto& [index, partition] : own.sources.at(source_of(topic)).partitions) {
      if (partition.position.next > source.position(source_of(topic), index).next)
        return kafka::Partition{topic, index};
    }
  }
  return std::nullopt;
}

// On a live stream either may have committed last.
Result<> await_source(const catalog::TableName& source, const ingest::TableOptions& options,
                      const table::Progress& own, ingest::Services services) {
  for (const Duration deadline = services.clock.uptime() + source_patience;
       services.clock.uptime() < deadline; services.clock.sleep(500ms)) {
    const table::Progress theirs =
        CALVE_TRY(table::read_progress(*CALVE_TRY(services.catalog.load(source)).metadata));
    if (!find_lead(options, own, theirs) || !CALVE_TRY(find_worker(source, services))) break;
  }
  return {};
}

class Rebuild {
 public:
  Rebuild(const ingest::TableOptions& options, const RawLog& log, bool allows_gaps, ingest::Services services)
      : options_(options), log_(log), allows_gaps_(allows_gaps), services_(services) {}

  Result<table::Outcomes> run(catalog::Table table, const upsert::IndexLimits& index_limits) {
    table_ = std::move(table);
    before_ = CALVE_TRY(table::read_progress(*table_.metadata));
    CALVE_TRY(check_log_suits());

    Redraft draft(table_, options_, services_, index_limits);
    for (const std::string& topic : options_.topics) CALVE_TRY(feed(topic, draft));
    CALVE_TRY(draft.close());
    table::Outcomes outcomes;
    for (const table::Outcomes& part : draft.outcomes() | std::views::values) outcomes += part;
    if (outcomes.dead_letters * ingest::flood_window > options_.dead_letters_max * outcomes.total()) {
      return fail(
          ErrorKind::needs_decision,
          "{} of {} would be dead letters, which is more than dead_letter_limit allows; the first is at {}",
          format_count(outcomes.dead_letters), format_count(outcomes.total(), "record"),
          draft.first_reject());
    }
    CALVE_TRY(ingest::DeadLetterTable(options_.name, services_).take_over(table_.metadata->uuid));
    CALVE_TRY(swap(draft));
    return outcomes;
  }

 private:
  [[nodiscard]] Result<> unless_allowed(std::string_view gap) const {
    if (allows_gaps_ || gap.empty()) return {};
    return fail(ErrorKind::needs_decision, "{}. To rebuild without them, pass --allow-gaps", gap);
  }

  [[nodiscard]] Result<> check_none_was_pushed(const table::Progress& progress) const {
    if (progress.position(table::pushed_source, 0).next <= 0) return {};
    return unless_allowed("some of its records came by HTTP or from files, and cannot be read again");
  }

  [[nodiscard]] Result<> check_log_suits() const {
    for (const std::string& topic : options_.topics) {
      const auto theirs = log_.progress().sources.find(source_of(topic));
      const auto own = before_.sources.find(source_of(topic));
      if (theirs == log_.progress().sources.end())
        return fail(ErrorKind::invalid, "{} has not read the topic {}", log_.table().name, topic);
      if (own != before_.sources.end() && own->second.identity != theirs->second.identity) {
        return fail(ErrorKind::needs_decision,
                    "{} has read another topic of the name {}, so its offsets mean nothing here",
                    log_.table().name, topic);
      }
    }
    for (const auto& [name, source] : before_.sources) {
      const std::optional<std::string> topic = ingest::topic_of(name);
      const auto has_records = [](const auto& partition) { return partition.second.outcomes.total() > 0; };
      if (topic && !std::ranges::contains(options_.topics, *topic) &&
          std::ranges::any_of(source.partitions, has_records)) {
        CALVE_TRY(
            unless_allowed(fmt::format("it has records of the topic {}, which it no longer lists", *topic)));
      }
    }
    if (const auto lead = find_lead(options_, before_, log_.progress())) {
      CALVE_TRY(unless_allowed(fmt::format(
          "{} has not yet read some records of {} that this table has, and Kafka may have lost them",
          log_.table().name, *lead)));
    }
    CALVE_TRY(check_none_was_pushed(before_));
    CALVE_TRY(check_masks_hide_nothing());
    // Debezium's deletes are records of their own.
    return unless_allowed(log_.describe_losses(options_.keying.mode == upsert::Mode::upsert));
  }

  [[nodiscard]] Result<> check_masks_hide_nothing() const {
    const table::Provenance own = CALVE_TRY(table::read_provenance(options_.properties));
    const sql::RowSql* sql = options_.refining.transform.get();
    const iceberg::TableMetadata& source = *log_.table().metadata;
    if (CALVE_TRY(ingest::would_mix_hashes(*table_.metadata, options_, source))) {
      CALVE_TRY(unless_allowed(
          fmt::format("{} has hashes that another 'mask_key' made, and hashes identify this table's rows",
                      log_.table().name)));
    }
    // Its own rows have already lost what its former masks took.
    ingest::Masks masks =
        source.uuid == table_.metadata->uuid ? ingest::Masks() : CALVE_TRY(ingest::read_former_masks(source));
    for (const auto& mask : CALVE_TRY(table::read_provenance(source.properties)).masks) masks.insert(mask);
    for (const auto& [field, action] : masks) {
      const auto does_the_same = [&](const auto& mask) {
        return decode::overlap(mask.first, field) && (mask.second == action || mask.second == "drop");
      };
      const bool is_read = sql == nullptr || sql->may_read_any_column ||
                           sql->mentions(split(field, '.')[0]) || field.starts_with("_kafka.");
      if (is_read && std::ranges::none_of(own.masks, does_the_same)) {
        CALVE_TRY(unless_allowed(fmt::format("{} has masked the values of '{}', which this table keeps",
                                             log_.table().name, field)));
      }
    }
    return {};
  }

  [[nodiscard]] Result<> check_none_has_gone(const std::string& topic, int64_t found) const {
    for (const table::PartitionProgress& kept :
         log_.progress().sources.at(source_of(topic)).partitions | std::views::values)
      found -= kept.outcomes.rows + kept.outcomes.dead_letters;
    found += log_.erased_count();
    if (found >= 0) return {};
    return unless_allowed(
        fmt::format("{} no longer has {} of the topic {}, which have been deleted or discarded",
                    log_.table().name, format_count(-found, "record"), topic));
  }

  // The table's records lie before its position, so the first of them is no later than this.
  [[nodiscard]] Result<> check_starts_in_time(const std::string& topic,
                                              const std::map<int32_t, int64_t>& firsts) const {
    if (!before_.sources.contains(source_of(topic))) return {};
    const auto& theirs = log_.progress().sources.at(source_of(topic)).partitions;
    for (const auto& [index, own] : before_.sources.at(source_of(topic)).partitions) {
      const table::PartitionProgress kept =
          theirs.contains(index) ? theirs.at(index) : table::PartitionProgress{};
      const int64_t first = firsts.contains(index) ? firsts.at(index) : kept.position.next;
      const int64_t unkept = kept.outcomes.total() - kept.outcomes.rows + log_.erased_count();
      if (own.outcomes.total() == 0 || first - unkept <= own.position.next - own.outcomes.total()) continue;
      CALVE_TRY(
          unless_allowed(fmt::format("{} has no records of {} before offset {}, and this table has had some",
                                     log_.table().name, kafka::Partition{topic, index}, first)));
    }
    return {};
  }

  Result<> feed(const std::string& topic, Redraft& draft) const {
    ingest::RecordChunk chunk;
    const auto flush = [&] {
      chunk.finish();
      return draft.add(std::exchange(chunk, {}));
    };
    std::map<int32_t, int64_t> firsts;
    int64_t found = 0;
    CALVE_TRY(log_.read(
        topic, {.includes_withheld = true},
        [&](const kafka::Partition& partition, const kafka::Record& record, Instant read_at) -> Result<> {
          // It will be read from Kafka again, as after `calve offsets set`.
          if (record.offset >= log_.progress().position(source_of(topic), partition.index).next) return {};
          if (firsts.emplace(partition.index, record.offset).second || chunk.filled_bytes() >= chunk_bytes)
            CALVE_TRY(flush());
          chunk.append(partition, {&record, 1}, {});
          chunk.read_times.push_back(read_at);
          ++found;
          return {};
        }));
    CALVE_TRY(flush());
    CALVE_TRY(check_none_has_gone(topic, found));
    return check_starts_in_time(topic, firsts);
  }

  [[nodiscard]] table::Sources sources_after(const Redraft& draft, table::Sources sources) const {
    for (const std::string& topic : options_.topics)
      sources[source_of(topic)] = log_.progress().sources.at(source_of(topic));
    for (auto& [name, source] : sources) {
      for (auto& [index, partition] : source.partitions) {
        const auto counted = draft.outcomes().find({ingest::topic_of(name).value_or(""), index});
        partition.outcomes = counted == draft.outcomes().end() ? table::Outcomes{} : counted->second;
      }
    }
    return sources;
  }

  // Workers may be committing, and what they commit is swept away too, to be read again.
  Result<> swap(const Redraft& draft) const {
    const std::string& uuid = table_.metadata->uuid;
    const maintain::Environment upkeep{services_.catalog, services_.control, services_.clock,
                                       services_.random, 64_MiB};
    for (int attempts = 0; attempts < attempts_max; ++attempts) {
      const catalog::Table now = CALVE_TRY(
          settle_receipt(CALVE_TRY(table::load_same_table(services_.catalog, options_.name, uuid)), upkeep));
      const table::Progress progress = CALVE_TRY(table::read_progress(*now.metadata));
      if (progress.rebuild_sequence != before_.rebuild_sequence)
        return fail(ErrorKind::conflict, "another rebuild has finished meanwhile");
      // The draft may have the rows of records that have been erased since.
      if (table::last_migration(*now.metadata) != table::last_migration(*table_.metadata))
        return fail(ErrorKind::conflict, "an erasure or a migration has come between; run it again");
      CALVE_TRY(check_none_was_pushed(progress));
      table::Commit commit = CALVE_TRY(draft.plan_swap(now));
      commit.restart = {progress.sequence, sources_after(draft, progress.sources), /*is_rebuild=*/true};
      commit.accepts_any_history = true;
      if (const auto time = log_.progress().complete_through)
        commit.marks = {std::make_shared<const table::Mark>(*time)};
      commit.summary.emplace("calve.rebuilt-from", format_as(log_.table().name));
      commit.precondition = [&](const catalog::Table& base) {
        return table::head_of(base) == table::head_of(now);
      };
      commit.extras = table::mark_migration;
      if (const auto departure = CALVE_TRY(ingest::Departure::of(now, options_, services_.catalog)))
        departure->settle_in(commit);
      table::Committer committer(services_.catalog, options_.name, std::move(commit), services_.clock,
                                 services_.random);
      const table::Committed committed = CALVE_TRY(committer.run_patiently());
      if (committed.outcome == table::CommitOutcome::too_late) {
        return fail(ErrorKind::conflict,
                    "it took so long that its files may have been cleaned up; raise orphan_age");
      }
      if (committed.outcome != table::CommitOutcome::applied) continue;
      return ingest::DeadLetterTable(options_.name, services_)
          .drain(uuid, CALVE_TRY(table::read_progress(*committed.table.metadata)));
    }
    return fail(ErrorKind::conflict,
                "its workers commit too often for the swap to get between; stop them and try again");
  }

  const ingest::TableOptions& options_;
  const RawLog& log_;
  bool allows_gaps_;
  ingest::Services services_;
  catalog::Table table_;
  table::Progress before_;
};

}  // namespace

Result<table::Outcomes> rebuild(const ingest::TableOptions& options, const RebuildSource& source,
                                ingest::Services services, const upsert::IndexLimits& index_limits) {
  const catalog::Table table = CALVE_TRY(services.catalog.load(options.name));
  CALVE_TRY(table.metadata->check_writable());
  if (table::has_lost_progress(*table.metadata)) {
    return fail(ErrorKind::needs_decision,
                "it has lost the table property {}, which says what a rebuild would leave out; first run {}",
                table::progress_key, ingest::remedy(options, "--to history"));
  }
  CALVE_TRY(check_workers_agree(options, table, services));
  CALVE_TRY(await_source(source.table, options, CALVE_TRY(table::read_progress(*table.metadata)), services));
  const RawLog log = CALVE_TRY(RawLog::open(source.table, services, source.memory_bytes));
  return Rebuild(options, log, source.allows_gaps, services).run(table, index_limits);
}

}  // namespace calve::operations
