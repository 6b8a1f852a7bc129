#include "ingest/erased.h"

#include <arrow/api.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/ranges.h"
#include "control/record.h"
#include "control/revisions.h"
#include "decode/source_field.h"
#include "ingest/continuity.h"
#include "table/own_table.h"
#include "upsert/key_bytes.h"
#include "upsert/row_keys.h"

namespace calve::ingest {
namespace {

constexpr size_t key_hash_bytes = 12;

std::string topics_folder(const control::Control& control) { return control.folder() + "/erased/topics"; }

std::string erasures_folder(const control::Control& control, std::string_view topic) {
  return fmt::format("{}/{}.topic", topics_folder(control), topic);
}

// Unlike other control records, these cannot be made again.
std::unexpected<Error> irreplaceable(const std::string& location, std::string_view state) {
  return fail(ErrorKind::corrupt,
              "{} is {}. Restore it from a backup. Without one, move away the whole folder 'erased', after "
              "which erased records return if Kafka is read again",
              location, state);
}

template <typename T>
Result<T> explain_damage(const std::string& location, Result<T> read) {
  if (read || read.error().kind != ErrorKind::corrupt) return read;
  return irreplaceable(location, "damaged, unless it is from a newer Calve");
}

uint64_t mark_of(const kafka::Partition& partition, const kafka::Record& record) {
  return stable_hash(fmt::format("{} {} {}", partition.index, record.offset, record.timestamp_ms)) &
         UINT32_MAX;
}

void raise_ends(Erased::Ends& ends, const Erased::Ends& others) {
  for (const auto& [partition, end] : others) ends[partition] = std::max(ends[partition], end);
}

bool is_before(const Erased::Ends& ends, int32_t partition, int64_t offset) {
  const auto end = ends.find(partition);
  return end != ends.end() && offset < end->second;
}

std::string bitmap_text(const roaring::Roaring64Map& bitmap) {
  std::string bytes(bitmap.getSizeInBytes(), '\0');
  bitmap.write(bytes.data());
  return to_base64(bytes);
}

roaring::Roaring64Map bitmap_in(const nlohmann::json& text) {
  const std::string bytes = from_base64(text.get<std::string>()).value_or("");
  return roaring::Roaring64Map::readSafe(bytes.data(), bytes.size());
}

nlohmann::json stored_log(const Erased::Log& log) {
  nlohmann::json stored{{"identity", log.identity},
                        {"marks", bitmap_text(log.marks)},
                        {"offsets", nlohmann::json::array()},
                        {"keys", nlohmann::json::array()}};
  for (const auto& [partition, offsets] : log.offsets)
    stored["offsets"].push_back({{"partition", partition}, {"bitmap", bitmap_text(offsets)}});
  for (const auto& [names, hashes] : log.keys) {
    std::map<Erased::Ends, std::vector<std::string>> groups;
    for (const auto& [hash, ends] : hashes) groups[*ends].push_back(hash);
    for (const auto& [ends, alike] : groups)
      stored["keys"].push_back({{"columns", names}, {"before", ends}, {"hashes", alike}});
  }
  return stored;
}

// One for each log that the topic has been.
Result<std::vector<Erased::Log>> logs_in(const nlohmann::json& record, const std::string& folder) try {
  std::vector<Erased::Log> logs;
  for (const nlohmann::json& stored : record.value("logs", nlohmann::json::array())) {
    Erased::Log& log = logs.emplace_back();
    log.identity = stored.at("identity").get<table::Identity>();
    log.marks = bitmap_in(stored.at("marks"));
    for (const nlohmann::json& entry : stored.at("offsets")) {
      const auto& offsets = log.offsets[entry.at("partition")] = bitmap_in(entry.at("bitmap"));
      raise_ends(log.reach,
                 {{entry.at("partition").get<int32_t>(), static_cast<int64_t>(offsets.maximum()) + 1}});
    }
    for (const nlohmann::json& group : stored.at("keys")) {
      const auto ends = std::make_shared<const Erased::Ends>(group.at("before").get<Erased::Ends>());
      auto& hashes = log.keys[group.at("columns").get<KeyNames>()];
      for (const nlohmann::json& hash : group.at("hashes")) hashes[hash] = ends;
      raise_ends(log.reach, *ends);
    }
  }
  return logs;
} catch (const std::exception&) {
  return control::damaged(folder);
}

}  // namespace

Result<std::vector<std::optional<std::string>>> keys_in(const std::vector<iceberg::Field>& fields,
                                                        const arrow::RecordBatch& rows,
                                                        const KeyNames& names) {
  using Keys = std::vector<std::optional<std::string>>;
  Keys keys(rows.num_rows(), "");
  for (const std::string& name : names) {
    const auto column = upsert::NamedColumn::find({.fields = fields}, name, "key").value_or(std::nullopt);
    const bool is_nanos = name.ends_with(decode::remainder_suffix);
    if (!column && is_nanos) continue;
    if (!column) return Keys(keys.size());
    const auto values = CALVE_TRY(table::column_at(rows, column->path));
    for (const auto [row, key] : std::views::enumerate(keys)) {
      if (values->IsNull(row) && is_nanos) continue;
      if (values->IsNull(row)) key.reset();
      if (key) upsert::append_key_value(*key, *values, column->field.type, row);
    }
  }
  return keys;
}

std::string key_owner(const catalog::Table& table) {
  const iceberg::Properties& properties = table.metadata->properties;
  const auto mirror = properties.find(history_property);
  return mirror != properties.end() ? mirror->second
                                    : format_as(table::feeder_of(*table.metadata).value_or(table.name));
}

void Erased::Log::add(const Log& more) {
  for (const auto& [partition, others] : more.offsets) offsets[partition] |= others;
  marks |= more.marks;
  raise_ends(reach, more.reach);
  for (const auto& [names, hashes] : more.keys) {
    for (const auto& [hash, ends] : hashes) {
      std::shared_ptr<const Ends>& own = keys[names][hash];
      Ends furthest = own ? *own : Ends{};
      raise_ends(furthest, *ends);
      own = furthest == *ends ? ends : std::make_shared<const Ends>(furthest);
    }
  }
}

Result<std::string> Erased::secret(const control::Control& control) {
  const std::string location = control.folder() + "/erased/secret.json";
  // It is made before any record is stored, and a new one would match none of their hashes.
  if (!CALVE_TRY(control.store().list(topics_folder(control))).empty() &&
      CALVE_TRY(explain_damage(location, control::read_record(control.store(), location))).is_null())
    return irreplaceable(location, "missing");
  return explain_damage(location, control::shared_secret(control.store(), location));
}

Result<Erased> Erased::load(const control::Control& control, const table::Sources& sources) {
  Erased erased;
  for (const auto& [name, source] : sources) {
    const std::optional<std::string> topic = topic_of(name);
    if (!topic) continue;
    const std::string folder = erasures_folder(control, *topic);
    Log& log = erased.logs_[*topic] = {source.identity};
    const auto latest =
        CALVE_TRY(explain_damage(folder, control::Revisions(control.store(), folder).latest()));
    for (Log& stored : CALVE_TRY(explain_damage(folder, logs_in(latest.record, folder)))) {
      if (stored.identity == source.identity) log = std::move(stored);
    }
    if (!log.keys.empty() && erased.secret_.empty()) erased.secret_ = CALVE_TRY(secret(control));
    Ends positions;
    for (const auto& [index, partition] : source.partitions) positions[index] = partition.position.next;
    erased.positions_[*topic] = std::make_shared<const Ends>(std::move(positions));
  }
  return erased;
}

Result<bool> Erased::has_any_of(const control::Control& control, const std::string& topic) {
  return !CALVE_TRY(control.store().list(erasures_folder(control, topic))).empty();
}

Result<> Erased::store(const control::Control& control) const {
  for (const auto& [topic, log] : logs_) {
    if (log.reach.empty()) continue;
    const std::string folder = erasures_folder(control, topic);
    CALVE_TRY(control::Revisions(control.store(), folder).change([&](nlohmann::json& record) -> Result<> {
      std::vector<Log> logs = CALVE_TRY(logs_in(record, folder));
      const auto same = std::ranges::find(logs, log.identity, &Log::identity);
      (same != logs.end() ? *same : logs.emplace_back(log.identity)).add(log);
      record["logs"] = logs | std::views::transform(stored_log) | std::ranges::to<std::vector>();
      return {};
    }));
  }
  return {};
}

bool Erased::add_record(const kafka::Partition& partition, const kafka::Record& record) {
  const auto log = logs_.find(partition.topic);
  if (log == logs_.end()) return false;
  log->second.offsets[partition.index].add(static_cast<uint64_t>(record.offset));
  raise_ends(log->second.reach, {{partition.index, record.offset + 1}});
  return log->second.marks.addChecked(mark_of(partition, record));
}

void Erased::add_key(const std::string& topic, std::string_view owner, const KeyNames& names,
                     std::string_view key) {
  const auto log = logs_.find(topic);
  if (log == logs_.end()) return;
  const std::shared_ptr<const Ends>& ends = positions_.at(topic);
  log->second.add({.keys = {{names, {{hash_of(owner, key), ends}}}}, .reach = *ends});
}

std::string Erased::hash_of(std::string_view owner, std::string_view key) const {
  return to_base64(crypto::hmac_sha256(secret_, fmt::format("{}\n{}", owner, key)).substr(0, key_hash_bytes));
}

bool Erased::is_empty() const {
  return std::ranges::all_of(logs_, [](const auto& log) { return log.second.reach.empty(); });
}

bool Erased::reaches(const kafka::Partition& partition, int64_t offset) const {
  const auto log = logs_.find(partition.topic);
  return log != logs_.end() && is_before(log->second.reach, partition.index, offset);
}

bool Erased::has_key(std::string_view owner, const kafka::Partition& partition, int64_t offset,
                     const KeyNames& names, std::string_view key) const {
  if (!reaches(partition, offset)) return false;
  const auto& keys = logs_.at(partition.topic).keys;
  const auto hashes = keys.find(names);
  if (hashes == keys.end()) return false;
  return std::ranges::any_of(std::array{owner, std::string_view()}, [&](std::string_view whose) {
    const auto found = hashes->second.find(hash_of(whose, key));
    return found != hashes->second.end() && is_before(*found->second, partition.index, offset);
  });
}

bool Erased::has(std::string_view owner, const kafka::Partition& partition,
                 const kafka::Record& record) const {
  if (!reaches(partition, record.offset)) return false;
  const Log& log = logs_.at(partition.topic);
  const auto offsets = log.offsets.find(partition.index);
  return (offsets != log.offsets.end() && offsets->second.contains(static_cast<uint64_t>(record.offset)) &&
          log.marks.contains(mark_of(partition, record))) ||
         (!record.key.empty() && has_key(owner, partition, record.offset, {}, record.key));
}

std::set<KeyNames> Erased::key_names() const {
  std::set<KeyNames> all;
  for (const Log& log : logs_ | std::views::values) add_all(all, log.keys | std::views::keys);
  all.erase(KeyNames{});
  return all;
}

Result<std::vector<bool>> Erased::find_rows(std::string_view owner, const std::vector<iceberg::Field>& fields,
                                            const arrow::RecordBatch& rows, const Origin& origin) const {
  std::map<KeyNames, std::vector<std::optional<std::string>>> keys;
  for (const KeyNames& names : key_names()) keys[names] = CALVE_TRY(keys_in(fields, rows, names));
  std::vector<bool> found(rows.num_rows());
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    const auto [partition, record] = origin(row);
    found[row] = has(owner, partition, record) || std::ranges::any_of(keys, [&](const auto& entry) {
                   return entry.second[row] &&
                          has_key(owner, partition, record.offset, entry.first, *entry.second[row]);
                 });
  }
  return found;
}

}  // namespace calve::ingest
