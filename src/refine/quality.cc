#include "refine/quality.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/units.h"
#include "shape/columns.h"
#include "table/columns.h"
#include "table/stored_record.h"

namespace calve::refine {
namespace {

using nlohmann::json;

constexpr int quality_version = 1;
constexpr size_t columns_max = 100;
constexpr size_t hours_kept = 24;
constexpr size_t hours_to_compare = 3;
// Fewer rows than this say nothing of a rate.
constexpr int64_t rows_telling = 100;
constexpr double null_rate_change = 0.2;
constexpr int64_t volume_factor = 5;

int64_t count_in(const Counts& counts, const std::string& name) {
  return counts.contains(name) ? counts.at(name) : 0;
}
double share(int64_t part, int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<int64_t>(whole, 1));
}

// An idle hour fades nothing, so that a table that comes back is held against what it was.
void fade_into(Sample& usual, const Sample& hour) {
  if (hour.records == 0) return;
  for (int64_t* count : {&usual.records, &usual.rows, &usual.misfits}) *count -= *count / 8;
  for (int64_t& count : usual.present | std::views::values) count -= count / 8;
  usual += hour;
}

void compare_nulls(const Sample& recent, const Sample& usual, std::vector<Alert>& alerts) {
  if (recent.rows < rows_telling || usual.rows < rows_telling) return;
  for (const auto& [column, count] : usual.present) {
    if (!recent.present.contains(column)) continue;
    const double was = 1 - share(count, usual.rows);
    const double is = 1 - share(recent.present.at(column), recent.rows);
    if (std::abs(is - was) < null_rate_change) continue;
    alerts.push_back({"null_rate", column,
                      fmt::format("{} is null in {:.0f}% of recent rows, and usually in {:.0f}%", column,
                                  100 * is, 100 * was)});
  }
}

void compare_volumes(const Quality& quality, std::vector<Alert>& alerts) {
  if (quality.volumes.size() <= hours_to_compare) return;
  std::vector earlier(quality.volumes.begin(), quality.volumes.end() - 1);
  std::ranges::sort(earlier);
  const int64_t usual = earlier[earlier.size() / 2];
  const int64_t recent = std::max(quality.current.records, quality.last.records);
  if (std::max(usual, recent) < rows_telling ||
      (recent <= usual * volume_factor && recent * volume_factor >= usual))
    return;
  alerts.push_back(
      {"volume", "",
       fmt::format("{} in an hour, and usually {}", format_count(recent, "record"), format_count(usual))});
}

json json_of(const Sample& sample) {
  return {{"records", sample.records},
          {"rows", sample.rows},
          {"misfits", sample.misfits},
          {"present", sample.present}};
}

Sample sample_in(const json& stored) {
  return {stored.at("records"), stored.at("rows"), stored.at("misfits"), stored.at("present")};
}

}  // namespace

Sample& Sample::operator+=(const Sample& more) {
  records += more.records;
  rows += more.rows;
  misfits += more.misfits;
  for (const auto& [column, count] : more.present) {
    if (present.size() < columns_max || present.contains(column)) present[column] += count;
  }
  return *this;
}

void Quality::advance_to(Instant now) {
  const Instant start = std::chrono::floor<std::chrono::hours>(now);
  if (hour == Instant{}) hour = start;
  for (size_t ended = 0; hour < start && ended <= hours_kept; ++ended, hour += 1h) {
    fade_into(usual, last);
    volumes.push_back(current.records);
    last = std::exchange(current, {});
  }
  hour = std::max(hour, start);
  volumes.erase(volumes.begin(), volumes.end() - std::ssize(volumes | std::views::take(hours_kept)));
}

std::vector<Alert> Quality::alerts() const {
  const bool is_current_telling = current.rows >= rows_telling;
  Sample recent = current;
  Sample before = usual;
  // The last hour stands in for this one until that has enough rows, and as the past while there is no other.
  if (!is_current_telling) recent += last;
  if (is_current_telling && usual.rows < rows_telling) before += last;

  std::vector<Alert> alerts;
  compare_nulls(recent, before, alerts);
  if (recent.misfits > 0 &&
      share(recent.misfits, recent.records) > 2 * share(before.misfits, before.records)) {
    alerts.push_back(
        {"type", "",
         fmt::format("{} of another type than usual in {}", format_count(recent.misfits, "value"),
                     format_count(recent.records, "recent record"))});
  }
  compare_volumes(*this, alerts);
  return alerts;
}

Counts Quality::missing() const {
  Counts missing;
  for (const std::string& column : total.present | std::views::keys) {
    if (const int64_t count = total.rows - count_in(total.present, column); count > 0)
      missing[column] = count;
  }
  return missing;
}

std::string to_json(const Quality& quality) {
  return json{{"version", quality_version},          {"failures", quality.failures},
              {"total", json_of(quality.total)},     {"hour-ms", epoch_millis(quality.hour)},
              {"current", json_of(quality.current)}, {"last", json_of(quality.last)},
              {"usual", json_of(quality.usual)},     {"volumes", quality.volumes}}
      .dump();
}

Result<std::optional<Quality>> read_quality(const iceberg::TableMetadata& table) {
  return table::read_record(table.properties, quality_property, quality_version, [](const json& stored) {
    return Result<Quality>({stored.at("failures"), sample_in(stored.at("total")),
                            from_epoch_millis(stored.at("hour-ms")), sample_in(stored.at("current")),
                            sample_in(stored.at("last")), sample_in(stored.at("usual")),
                            stored.at("volumes")});
  });
}

Sample sample_of(const iceberg::Schema& schema, std::span<const iceberg::DataFile> files,
                 std::span<const std::string> siblings) {
  std::map<iceberg::FieldId, std::string> names;
  const auto add = [&](this const auto& self, const iceberg::Field& field, const std::string& name) -> void {
    if (!field.type.is_nested()) names[field.id] = name;
    if (field.type.id != iceberg::TypeId::structure) return;
    for (const iceberg::Field& child : field.type.fields) self(child, name + "." + child.name);
  };
  for (const iceberg::Field& field : schema.fields) {
    if (!shape::is_added_column(field)) add(field, field.name);
  }

  Sample sample;
  for (const iceberg::DataFile& file : files) {
    if (file.content != iceberg::FileContent::data) continue;
    sample.rows += file.record_count;
    for (const iceberg::ColumnMetrics& metrics : file.metrics) {
      const auto name = names.find(metrics.id);
      if (name == names.end() || !metrics.value_count || !metrics.null_count) continue;
      const int64_t count = *metrics.value_count - *metrics.null_count;
      if (std::ranges::contains(siblings, name->second)) {
        sample.misfits += count;
      } else if (sample.present.size() < columns_max || sample.present.contains(name->second)) {
        sample.present[name->second] += count;
      }
    }
  }
  return sample;
}

}  // namespace calve::refine
