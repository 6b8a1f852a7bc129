#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "gateway/protocol.h"
#include "gateway/ticket.h"

namespace calve::gateway {

// A line when a query starts and one when it ends, perhaps from another gateway, or one if it is refused.
// Each is a JSON object in ASCII, so no text of a client's can pass for a field or a line.
class QueryLog {
 public:
  using Sink = std::function<void(const std::string& line)>;  // Must be thread-safe.

  QueryLog(Sink sink, const Clock& clock) : sink_(std::move(sink)), clock_(clock) {}

  struct Submission {
    std::string_view client;
    std::string_view user;
    std::string_view source;
    std::string_view sql;  // Empty: left out.
  };
  void started(const Submission& submission, const QueryTicket& query) const;
  void refused(const Submission& submission, const Failure& failure) const;
  // `outcome` is "finished", "failed", "cancelled" or "lost".
  void ended(const QueryTicket& query, const char* outcome, std::string_view error = {}) const;

 private:
  Sink sink_;
  const Clock& clock_;
};

}  // namespace calve::gateway
