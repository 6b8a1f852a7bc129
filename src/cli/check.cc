#include "service/check.h"

#include "cli/commands.h"
#include "cli/findings.h"
#include "service/definitions.h"
#include "service/warehouse.h"

namespace calve::cli {

Result<> check(const service::Overrides& overrides, const CheckArguments& arguments) {
  // What keeps the API's definitions from being read is among the findings.
  const service::Config config = CALVE_TRY(service::load_whole_config(overrides).or_else(
      [&](const Error&) { return service::load_config(overrides); }));
  if (config.clusters.empty() && config.maintained.empty() && !config.listen.is_stated &&
      !service::is_in_bucket(config.warehouse) &&
      config.catalog.type == service::CatalogConfig::Type::sqlite) {
    return fail(ErrorKind::invalid,
                "there is nothing to check; pass --brokers HOST:PORT --topic NAME, or -c FILE with `tables` "
                "or `listen` in it");
  }
  constexpr int64_t usual_sample_size = 1000;
  service::CheckRequest request{
      .sample_size = arguments.sample_size.value_or(arguments.schema_file.empty() ? 0 : usual_sample_size)};
  if (!arguments.table.empty()) request.table = CALVE_TRY(catalog::TableName::parse(arguments.table));
  if (!arguments.schema_file.empty()) request.candidate = {arguments.schema_file, arguments.message};
  return print_findings(CALVE_TRY(service::check(config, request)));
}

}  // namespace calve::cli
