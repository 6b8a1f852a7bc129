#include "gateway/ticket.h"

#include <fmt/ranges.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/text.h"
#include "gateway/protocol.h"

namespace calve::gateway {
namespace {

// The first field, with the version of what follows it.
constexpr const char* query_kind = "q1";
constexpr const char* transaction_kind = "t1";

}  // namespace

std::string TicketOffice::signature(const access::Client& holder, std::string_view body) const {
  const std::string message =
      fmt::format("{}\n{}\n{}", body, holder.has_key ? "key" : "subject", holder.user);
  return to_base64url(crypto::hmac_sha256(secret_, message));
}

std::string TicketOffice::seal(const access::Client& holder, const std::vector<std::string>& fields) const {
  for (const std::string& field : fields) CALVE_CHECK(!field.contains('\n'));
  const std::string body = to_base64url(fmt::to_string(fmt::join(fields, "\n")));
  return fmt::format("{}.{}", body, signature(holder, body));
}

std::vector<std::string> TicketOffice::unseal(const access::Client& holder, std::string_view text) const {
  const size_t dot = text.find('.');
  const std::string_view body = text.substr(0, dot);
  if (dot == std::string_view::npos || !crypto::is_same_secret(text.substr(dot + 1), signature(holder, body)))
    return {};
  return split(from_base64url(body).value_or(""), '\n');
}

std::string TicketOffice::issue(const access::Client& holder, const QueryTicket& ticket) const {
  return seal(holder, {query_kind, ticket.cluster_id, ticket.query_id, ticket.user,
                       std::to_string(epoch_millis(ticket.started_at)), ticket.path});
}

std::string TicketOffice::issue(const access::Client& holder, const TransactionTicket& ticket) const {
  return seal(holder, {transaction_kind, ticket.cluster_id, ticket.transaction_id});
}

std::optional<QueryTicket> TicketOffice::read_query(const access::Client& holder,
                                                    std::string_view text) const {
  const std::vector<std::string> fields = unseal(holder, text);
  // The path is checked again, so that even the secret opens no other part of a cluster.
  if (fields.size() != 6 || fields[0] != query_kind || path_within_query(fields[5], fields[2]) != fields[5])
    return std::nullopt;
  return QueryTicket{fields[1], fields[2], fields[3],
                     from_epoch_millis(parse_number<int64_t>(fields[4]).value_or(0)), fields[5]};
}

std::optional<TransactionTicket> TicketOffice::read_transaction(const access::Client& holder,
                                                                std::string_view text) const {
  const std::vector<std::string> fields = unseal(holder, text);
  if (fields.size() != 3 || fields[0] != transaction_kind || !is_plain_word(fields[2])) return std::nullopt;
  return TransactionTicket{fields[1], fields[2]};
}

}  // namespace calve::gateway
