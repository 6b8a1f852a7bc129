#include "cli/progress_view.h"

#include <algorithm>

namespace calve::cli {
namespace {

constexpr Duration rate_window = 5s;
constexpr size_t tables_shown_max = 12;
constexpr int bar_width = 20;

}  // namespace

std::string progress_bar(double share) {
  std::string text;
  for (int cell = 0; cell < bar_width; ++cell) text += cell < share * bar_width ? "█" : "░";
  return fmt::format("{} {:2}%", text, static_cast<int>(share * 100));
}

std::string ProgressView::render(std::span<const service::TableActivity> tables, Duration uptime) {
  std::string text;
  for (const service::TableActivity& table : tables.first(std::min(tables.size(), tables_shown_max))) {
    auto& [samples, backlog_peak] = histories_[table.report.name];
    samples.push_back({uptime, table.records_read});
    // The wait for the group to form is no part of the rate.
    while (uptime - samples.front().uptime > rate_window ||
           (samples.size() > 1 && samples[1].records_read == 0)) {
      samples.pop_front();
    }
    const double seconds = (uptime - samples.front().uptime) / 1.0s;
    const double rate =
        seconds > 0 ? static_cast<double>(table.records_read - samples.front().records_read) / seconds : 0;
    const int64_t unread = table.unread.value_or(0);
    backlog_peak = unread == 0 ? 0 : std::max(backlog_peak, unread);

    text += fmt::format("{}  {}", table.report.name, format_count(table.rows, "row"));
    if (table.dead_letters > 0) text += ", " + format_count(table.dead_letters, "dead letter");
    if (table.report.state != control::TableState::running) {
      text += fmt::format("  {}\n", to_string(table.report.state));
      continue;
    }
    text += fmt::format("  {} records/s", format_count(static_cast<int64_t>(rate)));
    // Less than a second's worth is just the stream's own flow.
    if (static_cast<double>(backlog_peak) > rate) {
      text += fmt::format("  {}  {} to go",
                          progress_bar(1 - static_cast<double>(unread) / static_cast<double>(backlog_peak)),
                          format_count(unread));
      if (rate > 0) {
        text += fmt::format(", {} left", format_duration(std::chrono::seconds(
                                             1 + static_cast<int64_t>(static_cast<double>(unread) / rate))));
      }
    }
    text += '\n';
  }
  if (tables.size() > tables_shown_max) {
    text += fmt::format("and {} more; see `calve status`\n", tables.size() - tables_shown_max);
  }
  return text;
}

}  // namespace calve::cli
