#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/time_text.h"
#include "base/variables.h"
#include "storage/blob_service.h"
#include "storage/google_credentials.h"

// Cloud Storage's JSON API. It has no uploads in parallel parts, so each part is an object of its own until
// they are composed.
namespace calve::storage {
namespace {

using net::url_escape;
using nlohmann::json;

constexpr size_t composed_at_once_max = 32;
constexpr size_t object_bytes_max = 2_GiB;

std::string message_in(const net::Response& response) {
  const json answer = json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  const json::json_pointer message("/error/message");
  const bool has_one = answer.contains(message) && answer.at(message).is_string();
  return printable(excerpt(has_one ? answer.at(message).get<std::string>() : response.body, 300));
}

// Rather than a proxy's, which says nothing of the object. A download's is not JSON.
bool is_its_own_404(const net::Response& response) {
  const auto has = [&](std::string_view words) { return response.body.contains(words); };
  return json::parse(response.body, nullptr, /*allow_exceptions=*/false)
             .contains("/error/message"_json_pointer) ||
         trim(response.body) == "Not Found" || has("No such object") || has("NoSuchKey") ||
         has("bucket does not exist");
}

Error translate(const net::Response& response, const Address& address, bool is_about_object) {
  const std::string message = message_in(response);
  if (response.status == 404 && is_its_own_404(response)) {
    if (is_about_object && !message.contains("bucket does not exist"))
      return {ErrorKind::not_found, "there is no such object"};
    return {ErrorKind::unavailable,
            fmt::format("there is no bucket {}; create it, or correct the location", address.bucket)};
  }
  if (response.status == 412) return {ErrorKind::already_exists, "it already exists"};
  if (message.contains("KMS")) {
    return {ErrorKind::unavailable,
            fmt::format("Cloud Storage cannot encrypt it ({}); check storage.gcs.kms_key", message)};
  }
  if (response.status == 401 || response.status == 403) {
    return {ErrorKind::unavailable,
            fmt::format("Cloud Storage denies access ({}); check storage.gcs.credentials_file, and that the "
                        "account has the role Storage Object User",
                        message)};
  }
  return {net::is_passing(response.status) ? ErrorKind::unknown_outcome : ErrorKind::unavailable,
          fmt::format("Cloud Storage answers HTTP {}: {}", response.status, message)};
}

class GcsService final : public BlobService {
 public:
  explicit GcsService(const Options& options)
      : options_(options.gcs),
        http_(net::make_http_client({.ca_file = options.ca_file})),
        tokens_([this] { return fetch_google_token(options_.credentials_file, *http_); }, system_clock()) {
    if (options_.endpoint.empty()) options_.endpoint = "https://storage.googleapis.com";
  }

  Result<> put(const Address& address, std::string_view bytes, bool if_absent) override {
    const std::string url = fmt::format("{}/upload/storage/v1/b/{}/o?uploadType=media&name={}{}{}",
                                        options_.endpoint, address.bucket, url_escape(address.key),
                                        if_absent ? "&ifGenerationMatch=0" : "", key_parameter());
    CALVE_TRY(send(
        {.url = url, .headers = {{"Content-Type", "application/octet-stream"}}, .body = std::string(bytes)},
        address, false));
    return {};
  }

  Result<Bytes> get(const Address& address, std::optional<Range> range) override {
    net::Request request{.url = url_of(address) + "?alt=media", .answer_bytes_max = object_bytes_max};
    if (range) {
      request.headers["Range"] =
          fmt::format("bytes={}-{}", range->position, range->position + range->length - 1);
    }
    net::Response response = CALVE_TRY(send(std::move(request), address, true));
    if (response.status == 416) return Bytes{};
    const int64_t size =
        size_in_content_range(response.headers["content-range"]).value_or(std::ssize(response.body));
    return Bytes{std::move(response.body), size};
  }

  Result<> remove(const Address& address) override {
    CALVE_TRY(send({.url = url_of(address), .method = "DELETE"}, address, true));
    return {};
  }

  Result<Page> list(const Address& prefix, const std::string& page) override try {
    const std::string url = fmt::format(
        "{}/storage/v1/b/{}/o?fields=nextPageToken,items(name,size,updated)&prefix={}{}", options_.endpoint,
        prefix.bucket, url_escape(prefix.key), page.empty() ? "" : "&pageToken=" + url_escape(page));
    const json answer = json::parse(CALVE_TRY(send({.url = url}, prefix, false)).body);
    Page found{.next = answer.value("nextPageToken", "")};
    for (const json& item : answer.value("items", json::array())) {
      // An object whose age cannot be read is taken for new, which keeps it.
      const auto updated = parse_timestamp(item.at("updated").get<std::string>());
      found.objects.push_back({item.at("name"), parse_number<int64_t>(item.value("size", "0")).value_or(0),
                               updated ? from_epoch_micros(updated->micros) : system_clock().now()});
    }
    return found;
  } catch (const json::exception&) {
    return fail(ErrorKind::unavailable,
                "{} does not answer as Cloud Storage would; check storage.gcs.endpoint", options_.endpoint);
  }

  Result<std::string> begin_upload(const Address& /*address*/) override { return ""; }

  Result<std::string> upload_part(const Address& address, const std::string& /*upload*/, int number,
                                  std::string_view bytes) override {
    const Address part = beside(address, fmt::format("part{}", number));
    return put(part, bytes, /*if_absent=*/false).transform([&] { return part.key; });
  }

  // No step changes what an earlier one read, so the whole can be repeated.
  Result<> complete_upload(const Address& address, const std::string& /*upload*/,
                           std::span<const std::string> receipts) override {
    std::vector<std::string> sources;
    for (size_t step = 0; !receipts.empty(); ++step) {
      const size_t count = std::min(receipts.size(), composed_at_once_max - sources.size());
      sources.insert(sources.end(), receipts.begin(), receipts.begin() + static_cast<ptrdiff_t>(count));
      receipts = receipts.subspan(count);
      const Address target = receipts.empty() ? address : stage_of(address, step % 2);
      CALVE_TRY(compose(target, sources));
      sources = {target.key};
    }
    return {};
  }

  void end_upload(const Address& address, const std::string& /*upload*/,
                  std::span<const std::string> receipts, bool /*is_complete*/) override {
    std::vector<Address> leftovers;
    if (receipts.size() > composed_at_once_max) leftovers = {stage_of(address, 0), stage_of(address, 1)};
    for (const std::string& key : receipts) leftovers.push_back({address.vendor, address.bucket, key});
    for (const Address& leftover : leftovers) {
      if (const Result<> removed = remove(leftover); !removed && removed.error().is_transient()) return;
    }
  }

 private:
  // It keeps the object's extension, so that orphan removal takes one that a crash has left.
  static Address beside(Address address, std::string_view mark) {
    const size_t name = address.key.rfind('/') + 1;
    address.key.insert(std::min(address.key.find('.', name), address.key.size()), fmt::format("-{}", mark));
    return address;
  }
  static Address stage_of(const Address& address, size_t which) {
    return beside(address, fmt::format("stage{}", which));
  }

  Result<> compose(const Address& target, std::span<const std::string> keys) {
    json body{{"destination", {{"contentType", "application/octet-stream"}}}};
    for (const std::string& key : keys) body["sourceObjects"].push_back({{"name", key}});
    const std::string url = fmt::format("{}/compose?fields=size{}", url_of(target), key_parameter());
    CALVE_TRY(send({.url = url,
                    .headers = {{"Content-Type", "application/json"}},
                    .body = body.dump(-1, ' ', false, json::error_handler_t::replace)},
                   target, true));
    return {};
  }

  [[nodiscard]] std::string url_of(const Address& address) const {
    return fmt::format("{}/storage/v1/b/{}/o/{}", options_.endpoint, address.bucket, url_escape(address.key));
  }
  [[nodiscard]] std::string key_parameter() const {
    return options_.kms_key.empty() ? "" : "&kmsKeyName=" + url_escape(options_.kms_key);
  }

  Result<net::Response> send(net::Request request, const Address& address, bool is_about_object) {
    request.headers["Authorization"] =
        "Bearer " + (options_.token.empty() ? CALVE_TRY(tokens_.token()) : options_.token);
    Result<net::Response> response = http_->send(request);
    if (!response) {
      return fail(ErrorKind::unknown_outcome,
                  "Cloud Storage does not answer ({}); check storage.gcs.endpoint", response.error().message);
    }
    if (response->status / 100 == 2 || response->status == 416) return response;
    if (response->status == 401) tokens_.discard();
    return std::unexpected(translate(*response, address, is_about_object));
  }

  GcsOptions options_;
  std::shared_ptr<net::HttpClient> http_;
  net::OAuthTokens tokens_;
};

}  // namespace

std::shared_ptr<BlobService> make_gcs_service(const Options& options) {
  return std::make_shared<GcsService>(options);
}

}  // namespace calve::storage
