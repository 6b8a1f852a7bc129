#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "access/grants.h"

// A gateway remembers nothing of a query or a transaction. What it needs travels with the client, in a ticket
// that only that client can use and nobody can change.
namespace calve::gateway {

// Stands for a link that a cluster gave.
struct QueryTicket {
  std::string cluster_id;
  std::string query_id;
  std::string user;
  Instant started_at;
  std::string path;
  bool operator==(const QueryTicket&) const = default;
};

struct TransactionTicket {
  std::string cluster_id;
  std::string transaction_id;
  bool operator==(const TransactionTicket&) const = default;
};

// Its texts are safe in a path and in a header. No field may hold a line break. Thread-safe.
class TicketOffice {
 public:
  explicit TicketOffice(std::string secret) : secret_(std::move(secret)) {}

  [[nodiscard]] std::string issue(const access::Client& holder, const QueryTicket& ticket) const;
  [[nodiscard]] std::string issue(const access::Client& holder, const TransactionTicket& ticket) const;

  // Nothing, unless it was issued to this holder with this secret.
  [[nodiscard]] std::optional<QueryTicket> read_query(const access::Client& holder,
                                                      std::string_view text) const;
  [[nodiscard]] std::optional<TransactionTicket> read_transaction(const access::Client& holder,
                                                                  std::string_view text) const;

 private:
  [[nodiscard]] std::string signature(const access::Client& holder, std::string_view body) const;
  [[nodiscard]] std::string seal(const access::Client& holder, const std::vector<std::string>& fields) const;
  // Empty unless the signature holds.
  [[nodiscard]] std::vector<std::string> unseal(const access::Client& holder, std::string_view text) const;

  std::string secret_;
};

}  // namespace calve::gateway
