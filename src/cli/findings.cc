#include "cli/findings.h"

#include "base/text.h"

namespace calve::cli {

Result<> print_findings(std::span<const service::Finding> findings) {
  Result<> verdict;
  for (const service::Finding& finding : findings) {
    fmt::print("{:6} {}\n", finding.problem ? "FAILED" : "ok", printable(finding.subject));
    for (const std::string& note : finding.notes) fmt::print("       {}\n", printable(note));
    if (!finding.problem) continue;
    fmt::print("       {}\n", printable(finding.problem->message));
    if (verdict) verdict = fail(finding.problem->kind, "{}: {}", finding.subject, finding.problem->message);
  }
  return verdict;
}

}  // namespace calve::cli
