#include "gateway/query_log.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "gateway/cluster.h"

namespace calve::gateway {
namespace {

using LogEntry = nlohmann::ordered_json;

constexpr size_t logged_sql_bytes_max = 2_KiB;
constexpr size_t logged_text_bytes_max = 256;

LogEntry entry_for(const char* event, const QueryTicket& query) {
  return {{"event", event},
          {"id", query.query_id},
          {"cluster", Cluster::name_in(query.cluster_id)},
          {"user", excerpt(query.user, logged_text_bytes_max)}};
}

void add_submission(LogEntry& entry, const QueryLog::Submission& submission) {
  entry["client"] = submission.client;
  if (!submission.source.empty()) entry["source"] = excerpt(submission.source, logged_text_bytes_max);
  if (!submission.sql.empty()) entry["sql"] = excerpt(submission.sql, logged_sql_bytes_max);
}

std::string line_of(const LogEntry& entry) {
  return entry.dump(-1, ' ', /*ensure_ascii=*/true, LogEntry::error_handler_t::replace);
}

}  // namespace

void QueryLog::started(const Submission& submission, const QueryTicket& query) const {
  LogEntry entry = entry_for("started", query);
  add_submission(entry, submission);
  sink_(line_of(entry));
}

void QueryLog::refused(const Submission& submission, const Failure& failure) const {
  LogEntry entry{{"event", "refused"},
                 {"user", excerpt(submission.user, logged_text_bytes_max)},
                 {"error", failure.code.name},
                 {"message", failure.message}};
  add_submission(entry, submission);
  sink_(line_of(entry));
}

void QueryLog::ended(const QueryTicket& query, const char* outcome, std::string_view error) const {
  LogEntry entry = entry_for(outcome, query);
  if (query.started_at != Instant()) entry["elapsed_ms"] = (clock_.now() - query.started_at) / 1ms;
  if (!error.empty()) entry["error"] = excerpt(error, logged_text_bytes_max);
  sink_(line_of(entry));
}

}  // namespace calve::gateway
