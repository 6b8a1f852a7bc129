#include "server/api.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/thread_scheduler.h"
#include "server/openapi.h"
#include "service/pushing.h"

namespace calve::server {
namespace {

// Each has a thread, and some threads must be left for /healthz and the catalog.
constexpr size_t waiting_requests_max = net::HttpServer::connections_max * 3 / 4;
constexpr ptrdiff_t uploads_max = 4;
constexpr size_t idempotency_key_bytes_max = 255;

Outcome<std::string> idempotency_key_of(const net::IncomingRequest& request) {
  const auto header = request.headers.find("idempotency-key");
  if (header == request.headers.end()) return "";
  std::string_view key = header->second;
  // The IETF's draft has it in quotes, and most clients leave them out.
  if (key.size() >= 2 && key.starts_with('"') && key.ends_with('"')) key = key.substr(1, key.size() - 2);
  if (!key.empty() && key.size() <= idempotency_key_bytes_max) return std::string(key);
  return refuse(400, "BadRequestException", "Idempotency-Key must have from 1 to {} bytes; a UUID will do",
                idempotency_key_bytes_max);
}

}  // namespace

ApiBackend::ApiBackend(const service::Config& own_config, const service::Warehouse& own_warehouse,
                       upsert::IndexLimits own_index_limits)
    : config(own_config),
      warehouse(own_warehouse),
      index_limits(std::move(own_index_limits)),
      allowance({waiting_requests_max, service::pushed_bytes_for(config)}),
      desk({std::bind_front(service::pushed_options, std::cref(config)), index_limits,
            std::min(service::pushed_bytes_for(config) / 6, 64_MiB), warehouse.is_remote()},
           warehouse.services()),
      unpackers(std::clamp<ptrdiff_t>(service::pushed_bytes_for(config) / 48_MiB, 1, usable_cores())),
      uploads(uploads_max) {}

Reply answer_api(ApiBackend& backend, const net::IncomingRequest& request, std::span<const std::string> path,
                 const access::Client& client) {
  if (path.size() == 1 && path[0] == "openapi.json" && request.method == "GET")
    return json_response(std::string(openapi_description()));
  if (path.size() != 3 || path[0] != "tables" || (path[2] != "records" && path[2] != "files"))
    return refuse(404, "NotFoundException", "there is nothing here; /api/v1/openapi.json lists the routes");
  if (request.method != "POST") return refuse(405, "MethodNotAllowedException", "send {} with POST", path[2]);
  const catalog::TableName table = CALVE_TRY(catalog::TableName::parse(path[1]));
  CALVE_TRY(client.require(access::Level::write, table));
  const TableCall call{backend, request, table, CALVE_TRY(idempotency_key_of(request))};
  return path[2] == "records" ? post_records(call) : post_files(call);
}

nlohmann::ordered_json describe_answer(const catalog::TableName& table, const push::Answer& answer) {
  const table::Outcomes& outcomes = answer.outcomes;
  nlohmann::ordered_json body{{"table", format_as(table)},
                              {"records", outcomes.total()},
                              {"rows", outcomes.rows},
                              {"dead_letters", outcomes.dead_letters},
                              {"filtered", outcomes.filtered},
                              {"null_values", outcomes.null_values},
                              {"deletes", outcomes.deletes},
                              {"superseded", outcomes.superseded},
                              {"duplicates", outcomes.duplicates},
                              {"replayed", answer.is_replay},
                              {"errors", nlohmann::json::array()}};
  for (const auto& [record, line, code, reason] : answer.rejections)
    body["errors"].push_back({{"record", record}, {"line", line}, {"code", code}, {"message", reason}});
  return body;
}

net::Response api_response(const nlohmann::ordered_json& body) {
  return json_response(body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

Refusal refusal_of_push(const catalog::TableName& table, const Error& error) {
  const auto as = [&](int status, const char* type, std::string_view advice = "") {
    return Refusal(status, type, fmt::format("{}: {}{}", table, printable(error.message), advice));
  };
  switch (error.kind) {
    case ErrorKind::invalid:
    case ErrorKind::unsupported: return as(422, "UnprocessableEntityException");
    case ErrorKind::already_exists: return as(422, "IdempotencyKeyReusedException");
    case ErrorKind::needs_decision: return as(409, "TableRefusedException");
    case ErrorKind::unknown_outcome:
      return as(500, "CommitStateUnknownException",
                ". The rows may have been committed; only a retry with the same Idempotency-Key is safe");
    case ErrorKind::corrupt: return as(500, "InternalServerError");
    default: return as(503, "ServiceUnavailableException");
  }
}

std::unexpected<Refusal> overloaded() {
  return refuse(429, "TooManyRequestsException",
                "too much is waiting to be committed; nothing was taken, so send it again shortly");
}

}  // namespace calve::server
