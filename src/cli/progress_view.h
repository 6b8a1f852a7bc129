#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>

#include "service/run.h"

namespace calve::cli {

// With its percentage.
std::string progress_bar(double share);

// Words a line for each table: its counts, its rate and, in a backfill, a bar and the time left.
class ProgressView {
 public:
  std::string render(std::span<const service::TableActivity> tables, Duration uptime);

 private:
  struct Sample {
    Duration uptime;
    int64_t records_read;
  };
  struct History {
    std::deque<Sample> samples;
    int64_t backlog_peak = 0;
  };

  std::map<std::string, History> histories_;
};

}  // namespace calve::cli
