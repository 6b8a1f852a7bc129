#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace calve::service {

using Notes = std::vector<std::string>;

// What a command has to say of one thing.
struct Finding {
  std::string subject;
  Notes notes;
  std::optional<Error> problem;
};

// Runs a check that adds notes as it goes and may end in a problem.
Finding examine(std::string subject, auto check) {
  Finding finding{std::move(subject)};
  if (const Result<> passed = check(finding.notes); !passed) finding.problem = passed.error();
  return finding;
}

}  // namespace calve::service
