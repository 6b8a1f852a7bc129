#include "service/testing/casualties.h"

#include "base/testing/support.h"
#include "operations/retry.h"

namespace calve::service::testing {

using calve::testing::must;
using nlohmann::json;

void Casualties::produce(const kafka::Partition& partition, bool may_be_large) {
  Random& random = world_.random;
  for (uint64_t count = random.below(4); count > 0; --count) {
    json fields{{"id", sent_.size()},
                {"kind", random.one_in(6) ? "rare" : "usual"},
                {"who", fmt::format("{} of {}", random.below(10), partition)}};
    if (may_be_large && random.one_in(8)) fields["padding"] = std::string(1_KiB, 'x');
    const bool is_bad = random.one_in(12);
    const int64_t offset =
        world_.kafka.produce(partition, is_bad ? fmt::format("?{}", sent_.size()) : fields.dump());
    sent_.push_back({partition, offset, is_bad ? json() : fields, offset < highest_ends_[partition]});
    if (random.one_in(10)) ++world_.kafka.log(partition).end;
  }
}

void Casualties::recreate(const std::string& topic) {
  world_.kafka.create_topic(topic, world_.kafka.topics.at(topic).partitions.size());
  std::erase_if(highest_ends_, [&](const auto& entry) { return entry.first.topic == topic; });
  for (Sent& sent : sent_) sent.has_vanished |= sent.partition.topic == topic;
}

void Casualties::delete_before(const kafka::Partition& partition, int64_t offset) {
  world_.kafka.log(partition).delete_before(offset);
  for (Sent& sent : sent_) {
    if (sent.partition != partition || sent.offset >= offset) continue;
    sent.is_deleted = true;
    sent.has_vanished |= sent.reuses_its_offset;
  }
}

void Casualties::truncate(const kafka::Partition& partition, int64_t offset) {
  auto& log = world_.kafka.log(partition);
  highest_ends_[partition] = std::max(highest_ends_[partition], log.end);
  log.elect(offset);
  for (Sent& sent : sent_) sent.has_vanished |= sent.partition == partition && sent.offset >= offset;
}

void Casualties::note_undone(const catalog::TableName& table, std::span<const json> rows_before,
                             std::span<const json> rows_after) {
  for (const json& row : rows_before) {
    Sent& sent = sent_.at(row["id"]);
    const auto is_it = [&](const json& other) { return other["id"] == row["id"]; };
    if (sent.fields.contains("padding") && std::ranges::none_of(rows_after, is_it))
      sent.given_up_by.insert(table);
  }
}

void Casualties::note_move(const Attendant::Command& command, const ingest::OffsetMove& move) {
  using Kind = ingest::OffsetTarget::Kind;
  const Kind kind = command.target.kind;
  moved_.insert(command.table.name);
  const bool may_skip = kind == Kind::offset || (kind == Kind::current && move.undone_from);
  const bool may_repeat = (kind == Kind::offset || kind == Kind::earliest) && move.to.next < move.from;
  for (Sent& sent : sent_) {
    if (sent.partition != move.partition) continue;
    if (sent.offset >= move.to.next) {
      if (may_repeat && sent.offset < move.furthest) sent.repeated_by.insert(command.table.name);
    } else if (sent.offset >= move.undone_from.value_or(move.from.value_or(0))) {
      if (may_skip || sent.is_deleted) sent.given_up_by.insert(command.table.name);
    }
  }
}

void Casualties::check_rows(const catalog::TableName& table, const Share& share) {
  std::map<int64_t, int> copies;
  for (const json& row : world_.rows(table)) ++copies[row["id"]];
  for (const json& row : share.archive ? world_.rows(*share.archive) : std::vector<json>())
    ++copies[row["id"]];
  for (const auto& [id, sent] : std::views::enumerate(sent_)) {
    const bool is_its = !sent.fields.is_null() && (share.kind.empty() || sent.fields["kind"] == share.kind);
    const bool is_due = is_its && sent.is_due_in(table) && sent.is_due_in(share.reader);
    const bool may_repeat = sent.repeated_by.contains(table) || sent.repeated_by.contains(share.reader);
    ASSERT_TRUE(copies[id] == 0 ? !is_due
                                : (is_its || share.may_have_others) && (copies[id] == 1 || may_repeat))
        << fmt::format("{} has {} of {}, from offset {} of {}", table, copies[id], id, sent.offset,
                       sent.partition);
  }
}

void Casualties::check_keys(const catalog::TableName& table) {
  std::map<std::string, int64_t> shown;
  for (const json& row : world_.rows(table)) ASSERT_TRUE(shown.emplace(row["who"], row["id"]).second) << row;
  // Once offsets have been set, a retry may be unable to tell which change is the later, and leaves the
  // letter.
  std::map<std::string, int> letters = count_letters(table);
  const bool was_moved = moved_.contains(table);
  for (const auto& [id, sent] : std::views::enumerate(sent_)) {
    if (sent.fields.is_null() || !sent.is_due_in(table)) continue;
    if (was_moved && sent.fields.contains("padding") && letters.contains(sent.fields.dump())) continue;
    ASSERT_TRUE(shown.contains(sent.fields["who"]) && shown[sent.fields["who"]] >= id) << sent.fields;
  }
}

std::map<std::string, int> Casualties::count_letters(const catalog::TableName& table) {
  std::map<std::string, int> copies;
  must(operations::list_letters(world_.catalog(), table, {}, [&](const operations::Letter& letter) {
    return ++copies[std::string(letter.record.value)], true;
  }));
  return copies;
}

void Casualties::check_letters(const catalog::TableName& table, bool may_repeat) {
  std::map<std::string, int> copies = count_letters(table);
  for (const auto& [id, sent] : std::views::enumerate(sent_)) {
    const int found = copies[fmt::format("?{}", id)];
    const bool is_due = sent.fields.is_null() && sent.is_due_in(table);
    ASSERT_TRUE(found == 0 ? !is_due : found == 1 || may_repeat || sent.repeated_by.contains(table))
        << fmt::format("{} has {} letters of {}, from offset {} of {}", table, found, id, sent.offset,
                       sent.partition);
  }
}

}  // namespace calve::service::testing
