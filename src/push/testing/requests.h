#pragma once

#include "push/lander.h"

namespace calve::push::testing {

// As the server makes it of JSON Lines that come with this idempotency key.
inline Request request_of(const std::string& key, const std::vector<std::string>& records,
                          Instant now = from_epoch_millis(1)) {
  Request request{{key, records.size()}, std::make_shared<Parcel>()};
  const auto partition = static_cast<int32_t>(std::hash<std::string>{}(key) % INT32_MAX);
  for (const auto [index, text] : std::views::enumerate(records)) {
    const kafka::Record record{.offset = index, .timestamp_ms = epoch_millis(now), .value = text};
    request.parcel->records.append({http_topic, partition}, {&record, 1}, {});
    request.parcel->lines.push_back(index + 1);
  }
  request.parcel->records.finish();
  return request;
}

}  // namespace calve::push::testing
