#include "delta/publishing.h"

#include "base/log.h"
#include "base/metrics.h"

namespace calve::delta {
namespace {

// The rest of the pool stays free for ingestion's commits.
constexpr int busy_tables_max = 2;
constexpr int remote_busy_tables_max = 24;
constexpr Duration review_interval = 250ms;
// For a table that the configuration says nothing of, and whose own settings did not ask for it.
constexpr Duration unwanted_interval = 10min;
// A lost race is no news until it keeps happening.
constexpr int conflicts_to_report = 10;
constexpr int final_attempts_max = 20;

const metrics::Gauge lag_seconds{"calve_delta_lag_seconds",
                                 "The age of the oldest Iceberg commit that the Delta log lacks."};
const metrics::Gauge lag_versions{"calve_delta_lag_versions", "The versions that the Delta log lacks."};
const metrics::Gauge latest_version{"calve_delta_version", "The Delta log's latest version."};
const metrics::Gauge is_stopped{"calve_delta_stopped", "1 if publishing waits for a person."};

}  // namespace

Publishing::Publishing(catalog::Catalog& catalog, IsMine is_mine, bool is_remote, Scheduler& scheduler,
                       Clock& clock, Random& random)
    : catalog_(catalog),
      is_mine_(std::move(is_mine)),
      is_remote_(is_remote),
      clock_(clock),
      random_(random),
      jobs_(scheduler) {}

void Publishing::add(Options options) {
  if (std::ranges::none_of(tables_, [&](const Table& table) { return table.options.name == options.name; }))
    tables_.push_back({std::move(options)});
}

void Publishing::notice(const catalog::TableName& name) {
  for (Table& table : tables_) table.is_noticed |= table.options.name == name;
}

bool Publishing::is_due(const Table& table, Duration now) const {
  if (table.is_busy || !table.publisher || (is_finishing_ && !table.is_owed)) return false;
  return now >= table.due_at || (table.is_noticed && table.is_wanted && table.failures == 0);
}

void Publishing::step() {
  if (stop_.stop_requested()) return;
  const Duration now = clock_.uptime();
  if (now >= review_after_) {
    review_after_ = now + review_interval;
    for (Table& table : tables_) {
      if (is_mine_(table.options.name)) {
        take_up(table);
      } else if (table.publisher && !table.is_busy && !is_finishing_) {
        table = {std::move(table.options)};
      }
      measure(table);
    }
  }
  for (size_t turns = 0;
       turns < tables_.size() && busy_tables_ < (is_remote_ ? remote_busy_tables_max : busy_tables_max);
       ++turns) {
    if (Table& table = tables_[next_table_++ % tables_.size()]; is_due(table, now)) start(table);
  }
}

void Publishing::take_up(Table& table) {
  if (table.publisher) return;
  table.publisher =
      std::make_shared<Publisher>(catalog_, table.options.name, table.options.policy, clock_, random_);
}

void Publishing::start(Table& table) {
  table.is_busy = true;
  table.is_noticed = false;
  ++busy_tables_;
  const bool is_final = std::exchange(table.is_owed, false);
  jobs_.run(
      Pool::io,
      [publisher = table.publisher, is_final, stop = stop_.get_token()] {
        return publisher->run(is_final ? Publisher::Pace::final : Publisher::Pace::steady, stop);
      },
      [this, &table, is_final](const Result<Publisher::Round>& round) {
        table.is_busy = false;
        --busy_tables_;
        conclude(table, round);
        if (is_final) {
          table.is_owed =
              round ? round->has_more_to_do
                    : round.error().kind == ErrorKind::conflict && table.failures < final_attempts_max;
        } else if (table.is_owed) {
          table.due_at = {};
        }
      });
}

void Publishing::conclude(Table& table, const Result<Publisher::Round>& round) {
  table.standing = table.publisher->standing();
  if (!round) {
    table.is_wanted = table.publisher->is_wanted().value_or(false) || table.is_wanted;
    return note_failure(table, round.error());
  }
  if (table.is_wanted && table.error && table.error->kind != ErrorKind::conflict)
    log::info("{}: publishing to Delta has resumed", table.options.name);
  table.error.reset();
  table.failures = 0;
  table.is_wanted = round->is_wanted;
  const Duration interval = is_remote_ ? std::clamp<Duration>(table.options.freshness / 2, 250ms, 1min)
                                       : std::clamp<Duration>(table.options.freshness / 4, 50ms, 5s);
  table.due_at = clock_.uptime() + (round->has_more_to_do ? 0s
                                    : round->is_wanted    ? interval
                                                          : unwanted_interval);
}

void Publishing::note_failure(Table& table, const Error& error) {
  const bool is_news = error.kind == ErrorKind::conflict
                           ? table.failures == conflicts_to_report
                           : !table.error || table.error->message != error.message;
  if (!table.is_wanted) {
    log::debug("{}: cannot tell whether it is published: {}", table.options.name, error.message);
  } else if (is_news && error.is_transient()) {
    log::warning("{}: publishing to Delta waits: {}", table.options.name, error.message);
  } else if (is_news) {
    log::error("{}: cannot publish to Delta: {}", table.options.name, error.message);
  }
  table.error = error;
  const Duration shortest = error.kind == ErrorKind::conflict ? 10ms : 500ms;
  const Duration longest = error.is_transient() ? 4s : 30s;
  table.due_at =
      clock_.uptime() + std::min<Duration>(shortest * (1 << std::min(table.failures++, 10)), longest);
}

// Only the worker that publishes a table has its metrics.
void Publishing::measure(const Table& table) const {
  const Standing& standing = table.standing;
  const std::string name = format_as(table.options.name);
  if (!table.publisher || !table.is_wanted || (!standing.version && !table.error)) {
    for (const metrics::Gauge* gauge : {&lag_seconds, &lag_versions, &latest_version, &is_stopped})
      gauge->forget(name);
    return;
  }
  const Duration lag = std::max(clock_.now() - standing.behind_since.value_or(clock_.now()), Duration());
  lag_seconds.set(name, static_cast<double>(lag / 1ms) / 1000);
  lag_versions.set(name, static_cast<double>(standing.versions_behind));
  if (standing.version) latest_version.set(name, static_cast<double>(*standing.version));
  is_stopped.set(name, table.error && !table.error->is_transient() ? 1 : 0);
}

void Publishing::finish(bool takes_all) {
  is_finishing_ = true;
  for (Table& table : tables_) {
    if (takes_all) take_up(table);
    table.is_owed = table.publisher != nullptr;
    table.due_at = {};
  }
}

bool Publishing::is_idle() const {
  return std::ranges::none_of(tables_, [](const Table& table) { return table.is_busy || table.is_owed; });
}

std::vector<std::string> Publishing::failures() const {
  std::vector<std::string> sentences;
  for (const Table& table : tables_) {
    if (!table.error || !table.is_wanted) continue;
    sentences.push_back(
        fmt::format("{} is not published to Delta: {}", table.options.name, table.error->message));
  }
  return sentences;
}

}  // namespace calve::delta
