#include "sql/tail.h"

#include "base/log.h"
#include "base/text.h"
#include "base/time_text.h"
#include "sql/printer.h"
#include "sql/workspace.h"
#include "table/committer.h"
#include "table/difference.h"

namespace calve::sql {
namespace {

using iceberg::Snapshot;

Result<const Snapshot*> before_last_change(const catalog::Table& table) {
  const Snapshot* head = table.metadata->current_snapshot();
  if (head == nullptr) return nullptr;
  const std::vector<const Snapshot*> line = table.metadata->ancestry(head->id);
  for (const table::Step& step : table::steps_since(*table.metadata, line.back()) | std::views::reverse) {
    if (!CALVE_TRY(table::difference_of(table, step)).is_empty()) return step.from;
  }
  return line.back()->parent_id ? head : nullptr;
}

Result<const Snapshot*> start_of(const catalog::Table& table, const std::string& from, Instant now) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  if (from.empty()) return before_last_change(table);
  if (fold_case(from) == "earliest") return nullptr;
  if (fold_case(from) == "latest") return metadata.current_snapshot();
  const Result<Instant> time = parse_instant(from, now);
  if (!time || metadata.refs.contains(from)) return CALVE_TRY(table::Version::named(table, from)).snapshot;
  const auto is_first_and_later = [&](const auto& snapshot) {
    return !snapshot->parent_id && snapshot->timestamp > *time;
  };
  if (metadata.snapshots.empty() || std::ranges::any_of(metadata.snapshots, is_first_and_later))
    return nullptr;
  return CALVE_TRY(table::Version::as_of(table, *time)).snapshot;
}

class Tail {
 public:
  Tail(Workspace& workspace, OutputFormat format, std::ostream& out)
      : workspace_(workspace), format_(format), out_(out) {}

  Result<> print(const catalog::Table& table, table::Step step) {
    table::Difference difference = CALVE_TRY(table::difference_of(table, step));
    if (difference.is_empty()) return {};
    const bool has_both = !difference.added.empty() && !difference.removed.empty();
    workspace_.forget_relations();
    const std::string added =
        workspace_.relation(table::Version::current(table), std::move(difference.added));
    const std::string removed =
        workspace_.relation(table::Version::current(table), std::move(difference.removed));
    const auto print_those = [&](std::string_view change, const std::string& rows,
                                 const std::string& others) {
      // As text, since JSON's readers lose the last digits of such a number.
      return workspace_.print(fmt::format("select '{}', '{}', * from (from {}{})", change,
                                          step.to != nullptr ? step.to->id.value : 0, rows,
                                          has_both ? " except all from " + others : ""),
                              printer_for(table.metadata->schema()), out_);
    };
    CALVE_TRY(print_those("delete", removed, added));
    return print_those("insert", added, removed);
  }

  // A table for people is aligned, and so held back, until it ends.
  void flush() {
    if (printer_ && format_ == OutputFormat::table) std::exchange(printer_, nullptr)->finish();
    out_.flush();
  }

 private:
  Printer& printer_for(const iceberg::Schema& schema) {
    std::vector<std::string> names{"_change", "_snapshot"};
    for (const iceberg::Field& field : schema.fields) names.push_back(field.name);
    if (printer_ && names == names_) return *printer_;
    if (printer_) printer_->finish();
    names_ = std::move(names);
    return *(printer_ = make_printer(format_, names_, out_));
  }

  Workspace& workspace_;
  OutputFormat format_;
  std::ostream& out_;
  std::vector<std::string> names_;
  std::unique_ptr<Printer> printer_;
};

}  // namespace

Result<> tail(catalog::Catalog& catalog, const catalog::TableName& name, const TailOptions& options,
              Instant now, std::ostream& out) {
  catalog::Table table = CALVE_TRY(catalog.load(name));
  const auto copy_of = [](const Snapshot* snapshot) {
    return snapshot != nullptr ? std::optional(*snapshot) : std::nullopt;
  };
  std::optional<Snapshot> printed =
      copy_of(CALVE_TRY(in_context("--from", start_of(table, options.from, now))));
  const auto workspace = CALVE_TRY(Workspace::open({options.memory_bytes_max}, std::chrono::years(100)));
  Tail tail(*workspace, options.format, out);
  for (bool is_waiting = false;;) {
    for (const table::Step& step : table::steps_since(*table.metadata, printed ? &*printed : nullptr))
      CALVE_TRY(tail.print(table, step));
    printed = copy_of(table.metadata->current_snapshot());
    tail.flush();
    if (!out || !options.should_go_on || !options.should_go_on()) return {};
    Result<catalog::Table> loaded = table::load_same_table(catalog, name, table.metadata->uuid);
    if (loaded || !loaded.error().is_transient()) table = CALVE_TRY(loaded);
    if (!std::exchange(is_waiting, !loaded) && !loaded) log::warning("waiting: {}", loaded.error().message);
  }
}

}  // namespace calve::sql
