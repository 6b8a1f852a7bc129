#include "gateway/relay.h"

#include "base/log.h"
#include "base/text.h"

namespace calve::gateway {
namespace {

constexpr Duration first_pause = 50ms;
constexpr Duration longest_pause = 500ms;
constexpr size_t quoted_answer_bytes_max = 300;
constexpr const char* no_transaction = "NONE";
// For the page that refuses a query, which must have an id like any other.
constexpr const char* refused_query_id = "refused";
constexpr const char* not_run_again =
    "The query was not run again; if it writes, see whether it did before you repeat it";

std::string info_link(const Visit& visit, const std::string& query_id) {
  return fmt::format("{}/v1/query/{}", visit.base_url, query_id);
}

// The same for a query that never was, so that it tells nothing of other users.
net::Response no_such_query() { return plain_answer(404, "there is no such query of yours"); }

net::Response ask_again() { return plain_answer(503, "this gateway is stopping; ask again"); }

bool is_gone(int status) { return status == 404 || status == 410; }

std::unexpected<Failure> unexpected_status(const std::string& cluster, const net::Response& response) {
  // Passing on a 401 would make the client doubt its own credentials.
  if (response.status == 401)
    return fail_query(internal_error, "cluster {} refuses the gateway's credentials; mend them", cluster);
  const ErrorCode code = response.status == 403       ? permission_denied
                         : response.status / 100 == 4 ? user_error
                                                      : internal_error;
  return fail_query(code, "cluster {} answered HTTP {}: {}", cluster, response.status,
                    excerpt(trim(response.body), quoted_answer_bytes_max));
}

std::unexpected<Failure> garbled(const std::string& cluster_id, std::string_view cause) {
  return fail_query(internal_error, "the answer of cluster {} is not Trino's: {}. {}",
                    Cluster::name_in(cluster_id), cause, not_run_again);
}

}  // namespace

net::Response Relay::submit(const Visit& visit) {
  const std::string_view named_user = header_in(visit.request.headers, user_header);
  QueryLog::Submission submission{visit.client.name, named_user.empty() ? visit.client.user : named_user,
                                  header_in(visit.request.headers, "x-trino-source")};
  std::string sql;
  Attempt<net::Response> response = start(visit, submission, sql);
  if (response) return *std::move(response);
  log_.refused(submission, response.error());
  return failure_page(response.error(), refused_query_id, info_link(visit, refused_query_id));
}

Attempt<net::Response> Relay::start(const Visit& visit, QueryLog::Submission& submission, std::string& sql) {
  const Instant started_at = clock_.now();
  Result<std::string> body = visit.request.read_body(statement_bytes_max);
  if (!body) {
    return fail_query(body.error().kind == ErrorKind::unsupported ? text_too_large : user_error,
                      "the statement cannot be taken: {}", body.error().message);
  }
  sql = *std::move(body);
  if (visit.settings.logs_sql) submission.sql = sql;
  if (trim(sql).empty()) return fail_query(user_error, "the statement is empty");
  const Caller caller = CALVE_TRY(identify_caller(visit.settings, visit.client, visit.request.headers));
  Result<net::Headers> headers = session_headers(visit.request.headers);
  if (!headers) return fail_query(user_error, "{}", headers.error().message);

  net::Request request{.headers = *std::move(headers), .body = sql, .is_change = true};
  request.headers["content-type"] = "text/plain; charset=utf-8";
  // By sending the header at all, a client says that it can follow a transaction.
  if (visit.request.headers.contains(transaction_header))
    request.headers[transaction_header] = no_transaction;
  Delivery delivery = CALVE_TRY(is_in_transaction(visit.request.headers)
                                    ? deliver_in_transaction(visit, caller, std::move(request))
                                    : deliver_anywhere(visit, caller, request));

  const std::string& cluster_id = delivery.cluster->id();
  const Result<Page> page = Page::parse(delivery.response.body);
  if (!page) {
    fleet_.add_load(cluster_id, -1);
    return garbled(cluster_id, page.error().message);
  }
  const QueryTicket query{cluster_id, page->query_id(), caller.user, started_at};
  log_.started(submission, query);
  Attempt<net::Response> response = hand_over(visit, query, *page, delivery.response);
  if (response) return response;
  end(query, "lost", response.error().code.name);
  return failure_page(response.error(), query.query_id, info_link(visit, query.query_id));
}

Attempt<Relay::Delivery> Relay::deliver_anywhere(const Visit& visit, const Caller& caller,
                                                 const net::Request& request) {
  const std::vector<std::string> pools = pools_for(visit.settings, caller, visit.request.headers);
  std::vector<ClusterHandle> tried;
  while (true) {
    ClusterHandle cluster = CALVE_TRY(fleet_.assign(caller, pools, tried));
    if (auto response = CALVE_TRY(offer(*cluster, caller, request)))
      return Delivery{std::move(cluster), *std::move(response)};
    tried.push_back(std::move(cluster));
  }
}

Attempt<Relay::Delivery> Relay::deliver_in_transaction(const Visit& visit, const Caller& caller,
                                                       net::Request request) {
  const auto transaction =
      tickets_.read_transaction(visit.client, header_in(visit.request.headers, transaction_header));
  if (!transaction)
    return fail_query(unknown_transaction, "there is no such transaction of yours; open a new connection");
  const std::string name = Cluster::name_in(transaction->cluster_id);
  ClusterHandle cluster = fleet_.find(transaction->cluster_id);
  if (!cluster) {
    return fail_query(remote_host_gone,
                      "the transaction's cluster, {}, is not among this gateway's; open a new connection",
                      name);
  }
  if (!caller.may_use(cluster->settings())) {
    return fail_query(permission_denied, "{} no longer has what cluster {} requires", visit.client.name,
                      name);
  }
  request.headers[transaction_header] = transaction->transaction_id;
  fleet_.add_load(cluster->id(), 1);
  if (auto response = CALVE_TRY(offer(*cluster, caller, request)))
    return Delivery{std::move(cluster), *std::move(response)};
  return fail_query(remote_host_gone,
                    "the transaction's cluster, {}, did not take the statement, and no other can. It was not "
                    "run; try again, or open a new connection",
                    name);
}

Attempt<std::optional<net::Response>> Relay::offer(const Cluster& cluster, const Caller& caller,
                                                   const net::Request& request) {
  Result<net::Response> response = cluster.send("/v1/statement", caller.user, request);
  if (response && response->status == 200) return *std::move(response);
  fleet_.add_load(cluster.id(), -1);
  if (response) {
    if (response->status == 429 || response->status == 503) return std::nullopt;
    return unexpected_status(cluster.name(), *response);
  }
  if (response.error().kind != ErrorKind::unknown_outcome) {
    fleet_.record_unreachable(cluster, response.error().message);
    return std::nullopt;
  }
  log::warning("cluster {} did not answer a statement: {}", cluster.name(), response.error().message);
  return fail_query(remote_host_gone, "cluster {} was sent the query and did not answer. {}", cluster.name(),
                    not_run_again);
}

net::Response Relay::fetch(const Visit& visit, std::string_view ticket) {
  const std::optional<QueryTicket> query = tickets_.read_query(visit.client, ticket);
  if (!query) return no_such_query();
  const std::string name = Cluster::name_in(query->cluster_id);
  Attempt<net::Response> page = [&] -> Attempt<net::Response> {
    net::Response response = CALVE_TRY(follow(visit, *query, "GET"));
    if (is_gone(response.status)) {
      return fail_query(remote_host_gone,
                        "cluster {} no longer has this page: it has restarted, or the page was asked for too "
                        "late. {}",
                        name, not_run_again);
    }
    if (response.status != 200) return unexpected_status(name, response);
    if (auto first = page_after_the_queue(*query, response)) response = *std::move(first);
    const Result<Page> parsed = Page::parse(response.body);
    if (!parsed) return garbled(query->cluster_id, parsed.error().message);
    if (parsed->query_id() != query->query_id) return garbled(query->cluster_id, "it is of another query");
    return hand_over(visit, *query, *parsed, response);
  }();
  if (page) return *std::move(page);
  if (stop_.stop_requested()) return ask_again();
  end(*query, "lost", page.error().code.name);
  return failure_page(page.error(), query->query_id, info_link(visit, query->query_id));
}

// This is the only page that can be passed over. Trino repeats just the latest page of the queue and the
// latest of the run, so any other step would leave a client that asks again with nothing.
std::optional<net::Response> Relay::page_after_the_queue(const QueryTicket& query,
                                                         const net::Response& response) const {
  if (!query.path.starts_with("/v1/statement/queued/") || changes_session(response)) return std::nullopt;
  const Result<Page> page = Page::parse(response.body);
  if (!page || !page->only_points_on()) return std::nullopt;
  const auto path = path_within_query(page->link("nextUri"), query.query_id);
  const ClusterHandle cluster = fleet_.find(query.cluster_id);
  if (!path || !path->starts_with("/v1/statement/executing/") || !cluster) return std::nullopt;
  Result<net::Response> next = cluster->send(*path, query.user, {});
  return next && next->status == 200 ? std::optional(*std::move(next)) : std::nullopt;
}

net::Response Relay::cancel(const Visit& visit, std::string_view ticket) {
  const std::optional<QueryTicket> query = tickets_.read_query(visit.client, ticket);
  if (!query) return no_such_query();
  const std::string name = Cluster::name_in(query->cluster_id);
  const Attempt<net::Response> response = follow(visit, *query, "DELETE");
  if (!response && stop_.stop_requested()) return ask_again();
  if (!response)
    return plain_answer(500, fmt::format("cannot cancel the query, as cluster {} is lost", name));
  if (is_gone(response->status)) return {.status = 204};
  if (response->status / 100 != 2)
    return plain_answer(500, unexpected_status(name, *response).error().message);
  if (!query->path.contains("/partialCancel/")) end(*query, "cancelled");
  return {.status = 204};
}

Attempt<net::Response> Relay::follow(const Visit& visit, const QueryTicket& query, const char* method) {
  const Duration began = clock_.uptime();
  const std::string name = Cluster::name_in(query.cluster_id);
  for (Duration pause = first_pause;; pause = std::min(2 * pause, longest_pause)) {
    // One that is unknown is waited for too, since another gateway may have read the file sooner.
    const ClusterHandle cluster = fleet_.find(query.cluster_id);
    Result<net::Response> response = fail(ErrorKind::not_found, "it is not in the file");
    if (cluster) response = cluster->send(query.path, query.user, {.method = method});
    if (response && (response->status == 500 || !net::is_passing(response->status)))
      return *std::move(response);
    if (!response && response.error().message.contains("the answer is longer than")) {
      return fail_query(internal_error,
                        "a page of cluster {} is longer than the gateway's limit of 64 MiB; select smaller "
                        "rows, or ask the cluster directly",
                        name);
    }

    const Duration failing_for = std::max(clock_.uptime() - began, fleet_.down_for(query.cluster_id));
    if (failing_for >= visit.settings.lost_after || stop_.stop_requested()) {
      log::warning("cannot reach query {} on cluster {}: {}", query.query_id, name,
                   response ? fmt::format("HTTP {}", response->status) : response.error().message);
      return fail_query(remote_host_gone, "cluster {} {}. {}", name,
                        cluster ? "was lost while it had the query" : "has been removed", not_run_again);
    }
    clock_.sleep(pause);
  }
}

Attempt<net::Response> Relay::hand_over(const Visit& visit, QueryTicket query, const Page& page,
                                        net::Response& response) {
  const auto ticket_for = [&](const char* member) -> std::string {
    const auto path = path_within_query(page.link(member), query.query_id);
    if (!path) return {};
    query.path = *path;
    return fmt::format("{}/v1/statement/{}", visit.base_url, tickets_.issue(visit.client, query));
  };
  const Page::Links links{info_link(visit, query.query_id), ticket_for("nextUri"),
                          ticket_for("partialCancelUri")};
  // Leaving the link out would pass part of a result for all of it.
  if (page.has_next() && links.next.empty())
    return garbled(query.cluster_id, "its next page is not the query's");

  keep_session_changes(response);
  response.earlier_headers.erase(started_transaction_header);
  if (const auto started = response.headers.find(started_transaction_header);
      started != response.headers.end()) {
    if (!is_plain_word(started->second)) return garbled(query.cluster_id, "its transaction's id is none");
    started->second = tickets_.issue(visit.client, TransactionTicket{query.cluster_id, started->second});
  }
  if (!page.has_next()) {
    const std::string error = page.error_name();
    end(query, error.empty() ? "finished" : "failed", error);
  }
  response.body = page.with_links(links);
  return std::move(response);
}

void Relay::end(const QueryTicket& query, const char* outcome, std::string_view error) {
  fleet_.add_load(query.cluster_id, -1);
  log_.ended(query, outcome, error);
}

net::Response Relay::reach_by_id(const Visit& visit, const std::string& query_id) {
  const Attempt<Caller> caller = identify_caller(visit.settings, visit.client, visit.request.headers);
  if (!caller) return plain_answer(403, caller.error().message);
  if (!is_plain_word(query_id)) return no_such_query();
  const auto unanswered = [] {
    return plain_answer(503, "a cluster that may have the query does not answer");
  };
  bool have_all_answered = true;
  // An id says nothing of its cluster or its owner, and by default Trino lets anyone at any query.
  for (const ClusterHandle& cluster : fleet_.reachable()) {
    if (!caller->may_use(cluster->settings())) continue;
    const auto owner = cluster->owner_of(query_id, caller->user);
    have_all_answered = have_all_answered && owner.has_value();
    if (!owner || *owner != caller->user) continue;

    Result<net::Response> response =
        cluster->send("/v1/query/" + query_id, caller->user, {.method = visit.request.method});
    if (!response) return unanswered();
    if (is_gone(response->status)) return no_such_query();
    if (response->status / 100 != 2)
      return plain_answer(500, unexpected_status(cluster->name(), *response).error().message);
    if (visit.request.method == "DELETE") log_.ended({cluster->id(), query_id, caller->user}, "cancelled");
    keep_session_changes(*response);
    return *std::move(response);
  }
  return have_all_answered ? no_such_query() : unanswered();
}

}  // namespace calve::gateway
