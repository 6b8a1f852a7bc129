#include "server/reply.h"

#include "iceberg/json.h"

namespace calve::server {
namespace {

std::pair<int, const char*> code_for(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid: return {400, "BadRequestException"};
    case ErrorKind::denied: return {403, "ForbiddenException"};
    case ErrorKind::not_found: return {404, "NotFoundException"};
    case ErrorKind::unsupported: return {406, "UnsupportedOperationException"};
    case ErrorKind::already_exists: return {409, "AlreadyExistsException"};
    case ErrorKind::conflict: return {409, "CommitFailedException"};
    case ErrorKind::unknown_outcome: return {500, "CommitStateUnknownException"};
    case ErrorKind::corrupt:
    case ErrorKind::needs_decision: return {500, "InternalServerError"};
    case ErrorKind::unavailable: return {503, "ServiceUnavailableException"};
  }
  std::unreachable();
}

}  // namespace

Refusal::Refusal(const Error& error)
    : Refusal(code_for(error.kind).first, code_for(error.kind).second, error.message) {}

net::Response Refusal::response() const {
  net::Response answer = json_response(fmt::format(R"({{"error":{{"message":{},"type":"{}","code":{}}}}})",
                                                   iceberg::json::quote(message), type, status),
                                       status);
  if (status == 401) answer.headers["WWW-Authenticate"] = R"(Bearer realm="calve")";
  if (status == 429) answer.headers["Retry-After"] = "1";
  return answer;
}

net::Response json_response(std::string body, int status) {
  return {status,
          std::move(body),
          {{"Content-Type", "application/json"},
           {"X-Content-Type-Options", "nosniff"},
           {"Cache-Control", "no-store"}}};
}

}  // namespace calve::server
