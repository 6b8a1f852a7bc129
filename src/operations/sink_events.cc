#include "operations/sink_events.h"

#include "base/encoding.h"
#include "iceberg/avro_fields.h"
#include "iceberg/manifest.h"

namespace calve::operations {
namespace {

using iceberg::read_elements;
using iceberg::read_fields;
using iceberg::read_text;

constexpr Duration silence_max = 30s;
constexpr std::string_view marker = "\xC2\x01";

// The ids that the sink gives its events' fields.
namespace field {
constexpr int32_t group = 10'503;
constexpr int32_t payload = 10'504;
constexpr int32_t table = 10'301;
constexpr int32_t data_files = 10'302;
constexpr int32_t delete_files = 10'304;
constexpr int32_t table_namespace = 10'601;
constexpr int32_t table_name = 10'603;
constexpr int32_t table_uuid = 10'604;
}  // namespace field

class Visitor final : public kafka::Fetcher::Listener {
 public:
  void on_records(const kafka::Partition& partition, std::span<const kafka::Record> records) override {
    for (const kafka::Record& record : records) {
      if (status && unfinished.contains(partition)) status = visit(partition, record);
    }
  }
  void on_end(const kafka::Partition& partition, kafka::Position /*end*/) override {
    unfinished.erase(partition);
  }
  void on_failure(const kafka::Partition& /*partition*/, const Error& error) override {
    status = std::unexpected(error);
  }

  std::function<Result<>(const kafka::Partition&, const kafka::Record&)> visit;
  kafka::Positions unfinished;
  Result<> status;
};

void read_table(avro::Decoder& in, const avro::Type& record, Announcement& announcement) {
  std::string& space = announcement.table.space;
  read_fields(in, record, [&](int32_t id, const avro::Type& type) {
    switch (id) {
      case field::table_namespace:
        read_elements(in, type, [&](const avro::Type& level) {
          space.append(space.empty() ? "" : ".").append(read_text(in, level));
        });
        return true;
      case field::table_name: announcement.table.name = read_text(in, type); return true;
      case field::table_uuid: announcement.table_uuid = format_uuid(read_text(in, type)); return true;
      default: return false;
    }
  });
}

void read_payload(avro::Decoder& in, const avro::Type& record, Announcement& announcement) {
  read_fields(in, record, [&](int32_t id, const avro::Type& type) {
    if (id == field::table) read_table(in, type, announcement);
    if (id == field::data_files)
      std::tie(announcement.files_type, announcement.files) = std::pair(&type, in.rest());
    if (id == field::delete_files) {
      read_elements(in, type, [&](const avro::Type& file) {
        announcement.has_delete_files = true;
        in.skip(file);
      });
    }
    return id == field::table || id == field::delete_files;
  });
}

}  // namespace

Result<> read_to_end(kafka::Cluster& cluster, const kafka::Positions& starts, Clock& clock,
                     const std::function<Result<>(const kafka::Partition&, const kafka::Record&)>& visit) {
  if (starts.empty()) return {};
  Visitor visitor;
  visitor.visit = visit;
  visitor.unfinished = starts;
  const auto fetcher = CALVE_TRY(cluster.make_fetcher());
  fetcher->start(starts);
  for (Duration heard_at = clock.uptime(); visitor.status && !visitor.unfinished.empty();) {
    if (fetcher->poll(visitor)) {
      heard_at = clock.uptime();
    } else if (clock.uptime() - heard_at > silence_max) {
      return fail(ErrorKind::unavailable, "Kafka sends no records from {}",
                  visitor.unfinished.begin()->first);
    } else {
      clock.sleep(1ms);
    }
  }
  return visitor.status;
}

Result<std::vector<iceberg::DataFile>> Announcement::data_files(
    const iceberg::TableMetadata& metadata) const {
  Result<std::vector<iceberg::DataFile>> found;
  if (files_type == nullptr) return found;
  avro::Decoder in(files);
  read_elements(in, *files_type, [&](const avro::Type& record) {
    Result<iceberg::DataFile> file = iceberg::read_lone_data_file(in, record, metadata);
    if (found && !file) found = std::unexpected(file.error());
    if (!found) return in.reject("a file cannot be read");
    if (file->record_count > 0) found->push_back(*std::move(file));
  });
  if (found) CALVE_TRY(in.status());
  return found;
}

Result<std::optional<Announcement>> SinkEventReader::read(std::string_view event) {
  constexpr size_t header_bytes = 4;
  const size_t schema_bytes = event.size() < header_bytes ? 0
                                                          : (size_t{static_cast<uint8_t>(event[2])} << 8) |
                                                                static_cast<uint8_t>(event[3]);
  if (!event.starts_with(marker) || header_bytes + schema_bytes > event.size())
    return fail(ErrorKind::corrupt, "it does not begin as the sink's events do");
  const std::string_view text = event.substr(header_bytes, schema_bytes);
  auto schema = schemas_.find(text);
  if (schema == schemas_.end()) schema = schemas_.emplace(text, CALVE_TRY(avro::Schema::parse(text))).first;
  CALVE_TRY(iceberg::require_fields(schema->second.root(), {field::group, field::payload}));

  Announcement announcement;
  avro::Decoder in(event.substr(header_bytes + schema_bytes));
  read_fields(in, schema->second.root(), [&](int32_t id, const avro::Type& type) {
    if (id == field::group) announcement.group = read_text(in, type);
    if (id == field::payload) read_payload(in, type, announcement);
    return id == field::group || id == field::payload;
  });
  CALVE_TRY(in.status());
  if (announcement.table.name.empty()) return std::nullopt;
  return announcement;
}

}  // namespace calve::operations
