#include "models/trino.h"

#include <arrow/api.h>

#include "base/retry.h"
#include "base/text.h"
#include "base/units.h"
#include "models/trino_sql.h"
#include "sql/result_rows.h"
#include "table/arrow_result.h"
#include "table/arrow_schema.h"

namespace calve::models {

using nlohmann::json;

// Trino's client protocol: a statement is posted, and each answer names the next page.
class TrinoStatement {
 public:
  TrinoStatement(const Options& options, const Environment& environment)
      : options_(options),
        trino_(*options.trino),
        environment_(environment),
        http_(net::make_http_client(trino_.tls)),
        deadline_(environment.clock.uptime() + options.time_limit) {}
  TrinoStatement(const TrinoStatement&) = delete;
  TrinoStatement& operator=(const TrinoStatement&) = delete;

  ~TrinoStatement() {
    if (next_url_.empty()) return;
    net::Request cancel = request_to(next_url_);
    cancel.method = "DELETE";
    std::ignore = http_->send(cancel);
  }

  // Returns once the columns are known.
  Result<json> start(std::string sql) {
    net::Request request = request_to(trino_.server.url + "/v1/statement");
    request.body = std::move(sql);
    request.headers["Content-Type"] = "text/plain; charset=utf-8";
    CALVE_TRY(send(request));
    while (!page_.contains("columns") && !next_url_.empty()) CALVE_TRY(send(request_to(next_url_)));
    return page_.value("columns", json::array());
  }

  // None at the end.
  Result<json> next_rows() {
    while (page_["data"].empty() && !next_url_.empty()) CALVE_TRY(send(request_to(next_url_)));
    return std::exchange(page_["data"], nullptr);
  }

 private:
  [[nodiscard]] net::Request request_to(std::string url) const {
    net::Request request{.url = std::move(url),
                         .headers = {{"X-Trino-User", trino_.user},
                                     {"X-Trino-Source", "calve"},
                                     {"X-Trino-Catalog", trino_.catalog},
                                     {"X-Trino-Schema", "default"},
                                     {"X-Trino-Time-Zone", options_.time_zone},
                                     // Without it, times are rounded to milliseconds.
                                     {"X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME"}},
                         .basic = trino_.server.basic,
                         .answer_bytes_max = 64_MiB};
    if (!trino_.password.empty()) request.basic = {trino_.user, trino_.password};
    if (!trino_.token.empty()) request.headers["Authorization"] = "Bearer " + trino_.token;
    return request;
  }

  Result<> send(const net::Request& request) {
    if (environment_.stop.stop_requested() || environment_.clock.uptime() > deadline_)
      return fail(ErrorKind::unavailable, "the query was stopped at its time limit");
    const net::Response response = CALVE_TRY(in_context(
        "Trino", with_back_off(
                     environment_.clock, 4, 100ms, [&] { return http_->send(request); },
                     [](const auto& answer) { return answer && net::is_passing(answer->status); })));
    page_ = json::parse(response.body, nullptr, /*allow_exceptions=*/false);
    if (response.status != 200 || !page_.is_object()) {
      return fail(
          net::is_passing(response.status) ? ErrorKind::unavailable : ErrorKind::invalid,
          "Trino at {} answered HTTP {} and no result; check the address and the credentials under 'trino'",
          trino_.server.url, response.status);
    }
    // A proxy's own JSON names no next page either, and would pass for the end of the rows.
    if (!page_.contains("id"))
      return fail(ErrorKind::unavailable, "the answer from Trino is no page of a result");
    // Only the path is followed, so that the credentials go nowhere else.
    const std::string next = page_.value("nextUri", "");
    const size_t path = next.find("/v1/statement/");
    next_url_ = path == std::string::npos ? "" : trino_.server.url + next.substr(path);
    if (next_url_.empty() != next.empty())
      return fail(ErrorKind::unavailable, "Trino named a next page that is none");
    return page_.contains("error") ? explain(page_.at("error")) : Result<>();
  }

  [[nodiscard]] Result<> explain(const json& error) const {
    const std::string message = printable(excerpt(error.value("message", ""), 500));
    if (error.value("errorType", "") != "USER_ERROR")
      return fail(ErrorKind::unavailable, "Trino: {}", message);
    sql::Source place = options_.sql;
    place.line += error.value("errorLocation", json::object()).value("lineNumber", 1) - 1;
    return fail(ErrorKind::invalid, "{}: Trino: {}", place.place(), message);
  }

  const Options& options_;
  const TrinoOptions& trino_;
  const Environment& environment_;
  std::shared_ptr<net::HttpClient> http_;
  Duration deadline_;
  json page_;
  std::string next_url_;
};

namespace {

const std::vector<iceberg::Field> row_as_text{{.name = "text", .type = {iceberg::TypeId::string}}};

template <typename Work>
auto unless_garbled(Work work) -> decltype(work()) try {
  return work();
} catch (const json::exception& error) {
  return fail(ErrorKind::unavailable, "Trino's answer cannot be read: {}", error.what());
}

Result<std::string> pinned_sql(const Options& options, const std::vector<Input>& inputs) {
  std::string sql = options.sql.text;
  const std::vector<TableMention> mentions = CALVE_TRY(find_tables(options.sql.text, options.trino->catalog));
  for (const TableMention& mention : mentions | std::views::reverse) {
    const InputState& input = std::ranges::find(inputs, mention.table, &Input::spelling)->state;
    if (input.snapshot_id) sql.insert(mention.end, fmt::format(" FOR VERSION AS OF {}", *input.snapshot_id));
  }
  return sql;
}

}  // namespace

TrinoResult::TrinoResult() = default;
TrinoResult::~TrinoResult() = default;

Result<std::unique_ptr<TrinoResult>> TrinoResult::start(const Options& options,
                                                        const std::vector<Input>& inputs,
                                                        sql::Workspace& workspace,
                                                        const Environment& environment) {
  auto result = std::make_unique<TrinoResult>();
  result->statement_ = std::make_unique<TrinoStatement>(options, environment);
  result->row_type_ = CALVE_TRY(unless_garbled([&]() -> Result<TrinoType> {
    const json columns = CALVE_TRY(result->statement_->start(CALVE_TRY(pinned_sql(options, inputs))));
    return options.sql.here(TrinoType::of_columns(columns));
  }));
  result->feed_ = std::make_unique<sql::Feeds::Feed>(
      workspace.feeds(), row_as_text,
      [self = result.get()](bool) { return unless_garbled([&] { return self->next_rows(); }); });
  result->query_ =
      fmt::format("select unnest({}) from {}", result->row_type_.cast_of("text"), result->feed_->relation());
  result->fields_ =
      CALVE_TRY(options.sql.here(workspace.connection().prepare(result->query_).and_then(sql::describe)));
  return result;
}

Result<std::shared_ptr<arrow::RecordBatch>> TrinoResult::next_rows() {
  json rows = CALVE_TRY(statement_->next_rows());
  if (rows.empty()) return nullptr;
  arrow::StringBuilder texts;
  for (json& row : rows) CALVE_TRY(table::from_arrow(texts.Append(row_type_.convert(std::move(row)).dump())));
  const auto column = CALVE_TRY(table::from_arrow(texts.Finish()));
  return arrow::RecordBatch::Make(table::to_arrow(row_as_text), column->length(), {column});
}

Result<> check_on_trino(const Options& options, const Environment& environment) {
  return unless_garbled([&]() -> Result<> {
    TrinoStatement statement(options, environment);
    CALVE_TRY(statement.start("EXPLAIN (TYPE VALIDATE) " + options.sql.text));
    while (!CALVE_TRY(statement.next_rows()).empty()) {
    }
    return {};
  });
}

}  // namespace calve::models
