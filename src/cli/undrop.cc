#include "base/text.h"
#include "base/time_text.h"
#include "cli/commands.h"
#include "cli/text_table.h"
#include "service/warehouse.h"

namespace calve::cli {
namespace {

using catalog::DroppedTable;

void print_list(std::span<const DroppedTable> tables, Duration kept_for) {
  const auto show = [](Instant time) {
    return format_instant(std::chrono::floor<std::chrono::seconds>(time));
  };
  std::vector<std::vector<std::string>> rows{{"TABLE", "DROPPED", "KEPT UNTIL", "THEN ITS FILES"}};
  for (const DroppedTable& table : tables) {
    rows.push_back({printable(format_as(table.entry.name)), show(table.time), show(table.time + kept_for),
                    table.is_to_be_purged ? "are deleted" : "stay"});
  }
  fmt::print("{}", text_table(rows));
}

}  // namespace

Result<> undrop(const service::Overrides& overrides, const UndropArguments& arguments) {
  const service::Config config = CALVE_TRY(service::load_config(overrides));
  const service::Warehouse warehouse = CALVE_TRY(service::Warehouse::open_original(config));
  if (!warehouse.directory())
    return fail(ErrorKind::invalid, "only Calve's own catalog keeps dropped tables; ask the outside catalog");
  const Duration kept_for = config.catalog.keeps_dropped;
  std::vector<DroppedTable> tables = CALVE_TRY(warehouse.directory()->dropped_tables());
  std::erase_if(tables, [&](const DroppedTable& table) {
    return table.is_being_purged || system_clock().now() - table.time >= kept_for;
  });
  if (arguments.table.empty()) {
    print_list(tables, kept_for);
    return {};
  }

  const std::string wanted = arguments.table.contains('.') ? arguments.table : "default." + arguments.table;
  std::erase_if(tables, [&](const DroppedTable& table) { return format_as(table.entry.name) != wanted; });
  if (tables.empty()) {
    return fail(ErrorKind::not_found,
                "no table {} was dropped through the REST catalog in the last {}; `calve undrop` lists those "
                "that were",
                wanted, format_duration(kept_for));
  }
  const catalog::Entry& entry = tables.back().entry;
  const catalog::TableName name =
      arguments.new_name.empty() ? entry.name : CALVE_TRY(catalog::TableName::parse(arguments.new_name));
  const auto file = warehouse.store()->open(entry.pointer.location);
  if (!file && file.error().kind == ErrorKind::not_found)
    return fail(ErrorKind::not_found, "the engine that dropped {} has also deleted its files", wanted);
  if (!file) return std::unexpected(file.error());
  const Result<> restored = warehouse.directory()->restore(tables.back(), name);
  if (!restored && restored.error().kind == ErrorKind::already_exists)
    return fail(ErrorKind::already_exists, "{}; choose another name with --as", restored.error().message);
  CALVE_TRY(restored);
  fmt::print("{} is back, as it was at {}\n", name, format_instant(tables.back().time));
  return {};
}

}  // namespace calve::cli
