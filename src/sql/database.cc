#include "sql/database.h"

#include <algorithm>
#include <thread>

#include "base/text.h"
#include "base/units.h"
#include "sql/watchdog.h"

namespace calve::sql {

Result<std::unique_ptr<Database>> Database::open(const DatabaseOptions& options) {
  CALVE_TRY(start_watchdog());
  auto database = std::make_unique<Database>();
  database->spill_folder_ = CALVE_TRY(SpillFolder::make());
  // Each thread needs room of its own before it can spill.
  const size_t cores = options.has_own_threads ? std::max(std::thread::hardware_concurrency(), 1U) : 1;
  const std::pair<const char*, std::string> settings[] = {
      {"autoinstall_known_extensions", "false"},
      {"autoload_known_extensions", "false"},
      {"memory_limit", fmt::format("{}B", options.memory_bytes_max)},
      {"temp_directory", database->spill_folder_->path()},
      {"threads", std::to_string(std::clamp<size_t>(options.memory_bytes_max / 96_MiB, 1, cores))},
  };
  Owned<duckdb_config, duckdb_destroy_config> config;
  CALVE_CHECK(duckdb_create_config(config.address()) == DuckDBSuccess);
  for (const auto& [name, value] : settings) {
    if (duckdb_set_config(config.get(), name, value.c_str()) != DuckDBSuccess) {
      return fail(ErrorKind::invalid, "DuckDB refuses {} as its {}", value, name);
    }
  }
  char* message = nullptr;
  if (duckdb_open_ext(nullptr, &database->instance_, config.get(), &message) != DuckDBSuccess)
    return fail(ErrorKind::unavailable, "cannot start DuckDB: {}", take_string(message));
  Connection& connection = database->connection_ = CALVE_TRY(Connection::open(database->instance_));

  // Left alone, both would follow the locale.
  CALVE_TRY(connection.execute("set global Calendar = 'gregorian'"));
  if (!connection.execute("set global TimeZone = " + quote_text(options.time_zone))) {
    return fail(ErrorKind::invalid, "'{}' is not a time zone; name one such as Europe/Paris",
                excerpt(options.time_zone));
  }
  if (options.is_confined) {
    CALVE_TRY(
        connection.execute("set enable_external_access = false; "
                           "set allowed_configs = ['disabled_optimizers', 'schema', 'search_path']; "
                           "set lock_configuration = true"));
  }
  return database;
}

Database::~Database() {
  connection_ = {};
  duckdb_close(&instance_);
}

}  // namespace calve::sql
