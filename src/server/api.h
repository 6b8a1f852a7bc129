#pragma once

#include <mutex>
#include <semaphore>

#include <nlohmann/json_fwd.hpp>

#include "access/grants.h"
#include "net/http_server.h"
#include "push/allowance.h"
#include "push/desk.h"
#include "server/reply.h"
#include "service/warehouse.h"

// The routes under /api/v1, which docs/openapi.json describes.
namespace calve::server {

// What the routes share. All of it is thread-safe.
struct ApiBackend {
  // The first two must outlive it.
  ApiBackend(const service::Config& own_config, const service::Warehouse& own_warehouse,
             upsert::IndexLimits own_index_limits);

  const service::Config& config;
  const service::Warehouse& warehouse;
  upsert::IndexLimits index_limits;
  push::Allowance allowance;
  push::Desk desk;
  // A body takes more memory while it is being unpacked than the allowance counts, so few are at once.
  std::counting_semaphore<> unpackers;
  std::counting_semaphore<> uploads;
  std::mutex loading;
};

// One request to a table that its client may write.
struct TableCall {
  ApiBackend& backend;
  const net::IncomingRequest& request;
  catalog::TableName table;
  std::string idempotency_key;
};

// `path` is what follows /api/v1.
Reply answer_api(ApiBackend& backend, const net::IncomingRequest& request, std::span<const std::string> path,
                 const access::Client& client);

Reply post_records(const TableCall& call);
Reply post_files(const TableCall& call);

// For the routes' use.
nlohmann::ordered_json describe_answer(const catalog::TableName& table, const push::Answer& answer);
net::Response api_response(const nlohmann::ordered_json& body);
Refusal refusal_of_push(const catalog::TableName& table, const Error& error);
std::unexpected<Refusal> overloaded();
// Gives a semaphore's unit back.
struct Releaser {
  void operator()(std::counting_semaphore<>* semaphore) const { semaphore->release(); }
};
using Permit = std::unique_ptr<std::counting_semaphore<>, Releaser>;

}  // namespace calve::server
