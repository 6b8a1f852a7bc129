#include "service/testing/source_database.h"

#include "base/units.h"

namespace calve::service::testing {

using nlohmann::json;

void SourceDatabase::change_something() {
  ++lsn_;
  const auto id = static_cast<int64_t>(random_.below(ids));
  // These are used again and again, as when rows swap their keys.
  const int64_t spare = first_new_id + (id % spare_ids);
  const int64_t present =
      rows_.empty() ? id
                    : std::next(rows_.begin(), static_cast<ptrdiff_t>(random_.below(rows_.size())))->first;
  if (random_.one_in(25)) {
    size_t at = log_.size() - std::min<size_t>(random_.below(40), log_.size());
    // A delete and its null value have one source offset, so a connector never resumes between them.
    if (at < log_.size() && !log_[at].entry.value) --at;
    for (; at < log_.size(); ++at) {
      kafka_.produce({topic_, log_[at].partition}, log_[at].entry);
      sent_again_.insert(log_[at].lsn);
    }
  } else if (random_.one_in(150)) {
    rows_.clear();
    for (std::set<int64_t>& grounds : grounds_ | std::views::values) grounds = {lsn_};
    send("t", std::nullopt, nullptr);
  } else if (!rows_.contains(id) && (rows_.empty() || random_.one_in(2))) {
    insert(id == 0 && !rows_.contains(first_new_id) ? first_new_id : id);
  } else if (random_.one_in(6)) {
    erase(present);
  } else if (rows_.contains(spare) && random_.one_in(4)) {
    update(spare, next_id_++);
  } else {
    update(present, !random_.one_in(4)                           ? present
                    : rows_.contains(spare) || random_.one_in(4) ? next_id_++
                                                                 : spare);
  }
}

std::set<int64_t> SourceDatabase::changes_of(int64_t id) const {
  std::set<int64_t> lsns;
  for (const Sent& sent : log_) {
    if (sent.id == id) lsns.insert(sent.lsn);
  }
  return lsns;
}

std::string SourceDatabase::new_doc() const {
  return fmt::format("text {:<{}}", lsn_, has_long_docs ? 500 : 1);
}

void SourceDatabase::insert(int64_t id) {
  grounds_[id] = {lsn_};
  send("c", id, versions_[lsn_] = rows_[id] = {{"id", id}, {"n", lsn_}, {"doc", new_doc()}});
}

void SourceDatabase::update(int64_t id, int64_t new_id) {
  const bool keeps_doc = !random_.one_in(3);
  json row{{"id", new_id}, {"n", lsn_}, {"doc", keeps_doc ? rows_.at(id)["doc"] : json(new_doc())}};
  grounds_[new_id] = keeps_doc ? grounds_.at(id) : std::set<int64_t>();
  grounds_[new_id].insert(lsn_);
  if (new_id != id) erase(id, "__debezium.newkey");
  versions_[lsn_] = rows_[new_id] = row;
  if (keeps_doc) row["doc"] = "__debezium_unavailable_value";
  send(new_id == id ? "u" : "c", new_id, row, new_id == id ? "" : "__debezium.oldkey");
}

void SourceDatabase::erase(int64_t id, std::string header) {
  rows_.erase(id);
  grounds_[id] = {lsn_};
  send("d", id, {{"id", id}}, std::move(header));
  if (sends_nulls) send({lsn_, id, log_.back().partition, {.key = log_.back().entry.key}});
}

void SourceDatabase::send(const char* op, std::optional<int64_t> id, json row, std::string header) {
  json event{{op[0] == 'd' ? "before" : "after", std::move(row)},
             {"op", op},
             {"source", {{"lsn", lsn_}, {"table", "subject"}}}};
  if (pads_one_in != 0 && random_.one_in(pads_one_in)) event["source"]["query"] = std::string(2_KiB, 'x');
  const auto partitions = static_cast<int64_t>(kafka_.topics.at(topic_).partitions.size());
  send({lsn_,
        id,
        static_cast<int32_t>(id.value_or(0) % partitions),
        {.value = event.dump(),
         .key = id ? std::optional(json{{"id", *id}}.dump()) : std::nullopt,
         .header = std::move(header)}});
}

void SourceDatabase::send(Sent sent) {
  kafka_.produce({topic_, sent.partition}, sent.entry);
  log_.push_back(std::move(sent));
}

}  // namespace calve::service::testing
