#include "operations/verification.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "ingest/route_options.h"
#include "operations/comparison.h"
#include "sql/row_sql.h"
#include "table/provenance.h"
#include "upsert/signature.h"

namespace calve::operations {
namespace {

using ProblemKind = Verification::Problem::Kind;

// Why the same records need not give the same rows twice. Empty if they must.
std::string_view why_unrepeatable(const ingest::TableOptions& options) {
  const sql::RowSql* sql = options.refining.transform.get();
  if (sql == nullptr) return "";
  if (!sql->tables.empty()) return "its transform joins other tables, which may have changed";
  constexpr std::array changing{"now",  "today",  "current_date",    "current_timestamp", "random",
                                "uuid", "uuidv7", "gen_random_uuid", "_ingested_at"};
  return std::ranges::any_of(changing, [&](const char* name) { return sql->mentions(name); })
             ? "its transform uses the time or chance"
             : "";
}

class Verifier {
 public:
  Verifier(Census census, const ingest::TableOptions& options)
      : census_(std::move(census)), options_(options) {
    result_ = {census_.progress.outcomes(), census_.progress.removals,
               census_.kafka_rows + census_.pushed_rows + census_.foreign_rows,
               census_.letters.size() + census_.pushed_letters};
  }

  Result<> check_counts() {
    const iceberg::TableMetadata& table = *census_.table.metadata;
    if (const Result<> history = table::check_history(table, census_.progress); !history)
      add(ProblemKind::missing, "{}", history.error().message);
    const bool is_mirror = table.properties.contains(upsert::signature_property);
    const bool may_fan_out = !is_mirror && !CALVE_TRY(table::read_provenance(table.properties)).sql.empty();
    if (!may_fan_out) name(ProblemKind::doubled, census_.repeated, "with more than one row");
    name(ProblemKind::doubled, census_.rows.shared_with(census_.letters),
         "with both a row and a dead letter");
    name(ProblemKind::doubled, census_.ahead, "with a row, although the table has yet to read that far");

    // An offset that came twice was counted twice. Elsewhere, a double must not make up for a gap.
    const bool counts_repeats = was_read_again() || may_have_reused_offsets();
    const int64_t found =
        census_.pushed_rows + (counts_repeats && !may_fan_out ? census_.kafka_rows : census_.rows.size());
    if (!is_mirror) compare_counts("row", result_.outcomes.rows - result_.removals.total(), found);
    // A retry removes both letters of a record that was read twice, and counts one.
    const bool counts_letters =
        !was_read_again() && !(has_gone_back() && census_.progress.sources.contains(table::retries_source));
    if (counts_letters) {
      compare_counts("dead letter", result_.outcomes.dead_letters - census_.removed_letters.total(),
                     result_.dead_letters + (counts_repeats ? census_.surplus_letters : 0));
    }

    if (was_read_again() || (counts_repeats && !may_fan_out && census_.repeated.size() > 0))
      note("if its offsets have been set back, or a log was cut or made anew, some offsets came twice");
    if (!counts_letters && result_.dead_letters < result_.outcomes.dead_letters)
      note("its offsets have gone back, so its counts say nothing of its dead letters");
    if (is_mirror)
      note("a mirror keeps only the last change of each key, so its counts say nothing of its rows");
    if (may_fan_out && census_.repeated.size() > 0)
      note("its transform gives some records several rows, so only their values can show one too many");
    if (census_.foreign_rows > 0) note(format_count(census_.foreign_rows, "row") + " came from elsewhere");
    return {};
  }

  Result<> check_values(ingest::Environment environment) {
    if (const std::string_view reason = why_unrepeatable(options_); !reason.empty())
      return note(fmt::format("no values were compared, as {}", reason)), Result<>();
    const Comparison comparison = CALVE_TRY(
        Comparison::make(census_, options_, CALVE_TRY(find_logs(environment.cluster)), environment));
    result_.compared = comparison.records;
    if (comparison.differing.size() > 0) {
      add(ProblemKind::differing,
          "rows are not what their records give with the present settings and schemas, {} {}",
          comparison.is_exact ? "at" : "among", comparison.differing.describe());
    }
    name(ProblemKind::doubled, comparison.outdated,
         "with a row beside that of a later change of the same key");
    if (!comparison.migrated_columns.empty()) {
      note(fmt::format("the values of {} were not compared, as a migration has changed them",
                       printable(fmt::to_string(fmt::join(comparison.migrated_columns, ", ")))));
    }
    if (comparison.keys_per_sample > 1)
      note(fmt::format("one key in {} was followed", comparison.keys_per_sample));

    const bool is_mirror = options_.keying.is_mirror();
    const int64_t excused = count_excused(comparison.records);
    if (comparison.absent.size() <= excused) return {};
    add(ProblemKind::missing, "Kafka has {} that the table {}, {} {}",
        format_count(comparison.absent.size() - excused, "record"),
        is_mirror ? "does not show as the last change of a key" : "has neither as a row nor as a dead letter",
        excused == 0 ? "at" : "among", comparison.absent.describe());
    return {};
  }

  Verification take() { return std::move(result_); }

 private:
  template <typename... Args>
  void add(ProblemKind kind, fmt::format_string<Args...> format, Args&&... args) {
    result_.problems.push_back({kind, fmt::format(format, std::forward<Args>(args)...)});
  }
  void note(std::string text) { result_.notes.push_back(std::move(text)); }
  void name(ProblemKind kind, const OffsetSet& offsets, std::string_view trait) {
    if (offsets.size() > 0)
      add(kind, "{} {}: {}", format_count(offsets.size(), "record"), trait, offsets.describe());
  }

  void compare_counts(std::string_view noun, int64_t expected, int64_t found) {
    if (found >= expected) return;
    add(ProblemKind::missing, "{} fewer than its progress accounts for: {} of {}",
        format_count(expected - found, noun), format_count(found), format_count(expected));
  }

  // How many records may rightly be absent. An erased one gives no row now, so it seldom is.
  [[nodiscard]] int64_t count_excused(int64_t compared) const {
    const table::Outcomes& outcomes = result_.outcomes;
    const int64_t excused =
        result_.removals.expired + census_.removed_letters.total() + outcomes.duplicates + outcomes.discarded;
    if (!options_.keying.is_mirror()) return excused;
    // What won over a key's last change may be no more in Kafka, or may never have been.
    return excused + result_.removals.erased + census_.progress.position(table::pushed_source, 0).next +
           (compared < outcomes.total() ? outcomes.superseded : 0);
  }

  // Only then can a partition have more records than offsets.
  [[nodiscard]] bool was_read_again() const {
    return std::ranges::any_of(census_.progress.sources, [](const auto& source) {
      return ingest::topic_of(source.first) &&
             std::ranges::any_of(source.second.partitions, [](const auto& each) {
               return each.second.outcomes.total() > each.second.position.next;
             });
    });
  }

  // Gaps can hide that from the counts, and a route's table has little else.
  [[nodiscard]] bool may_have_reused_offsets() const {
    return options_.is_routed || census_.table.metadata->properties.contains(ingest::left_route_property) ||
           has_gone_back();
  }

  [[nodiscard]] bool has_gone_back() const {
    return std::ranges::any_of(census_.progress.sources, [](const auto& source) {
      return std::ranges::any_of(source.second.partitions,
                                 [](const auto& each) { return each.second.undone_end > 0; });
    });
  }

  Result<ingest::TopicMap> find_logs(kafka::Cluster& cluster) {
    ingest::TopicMap logs;
    for (auto& [topic, log] : CALVE_TRY(cluster.survey(options_.topics))) {
      if (!log && log.error().kind != ErrorKind::not_found) return std::unexpected(log.error());
      if (!census_.progress.sources.contains(ingest::source_of(topic))) continue;
      if (log && ingest::check_identities(options_, census_.progress, {{topic, *log}})) {
        logs[topic] = *std::move(log);
      } else {
        note(fmt::format("this cluster does not have the topic {} that the table has read", topic));
      }
    }
    return logs;
  }

  Census census_;
  const ingest::TableOptions& options_;
  Verification result_;
};

}  // namespace

std::string_view format_as(Verification::Problem::Kind kind) {
  return std::array{"missing", "doubled", "differing"}.at(std::to_underlying(kind));
}

Result<Verification> verify(const ingest::TableOptions& options, ingest::Services services,
                            kafka::Cluster* cluster) {
  Verifier verifier(CALVE_TRY(Census::take(services.catalog, options.name)), options);
  CALVE_TRY(verifier.check_counts());
  if (cluster != nullptr) CALVE_TRY(verifier.check_values({services, *cluster}));
  return verifier.take();
}

}  // namespace calve::operations
