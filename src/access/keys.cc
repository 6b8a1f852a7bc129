#include "access/keys.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/text.h"

namespace calve::access {
namespace {

constexpr size_t name_bytes_max = 64;
// As many as cannot be guessed, so a fast hash is as safe as a slow one.
constexpr size_t secret_bytes = 32;
constexpr std::string_view token_prefix = "calve1.";
// Each name that is not known costs a request to the store, which strangers must not run up.
constexpr int misses_per_second_max = 50;

// It names a file, and stands between dots in a token.
bool is_key_name(std::string_view name) {
  return !name.empty() && name.size() <= name_bytes_max && std::ranges::all_of(name, [](unsigned char c) {
    return c < 0x80 && (std::isalnum(c) != 0 || c == '_' || c == '-');
  });
}

std::string hash_of(std::string_view secret) { return to_hex(crypto::sha256(secret)); }
std::string signing_key_of(std::string_view secret) {
  return crypto::sha256(fmt::format("token {}", secret));
}

// One message for every cause, so that it tells nothing of which keys there are.
std::unexpected<Error> wrong_credentials() {
  return fail(ErrorKind::denied, "the key, its secret or the token is wrong, or the key has been revoked");
}

Client client_of(const control::KeyRecord& key) {
  Client client{.name = "the key " + key.name, .user = key.name, .has_key = true};
  for (const std::string& text : key.grants) {
    if (Result<Grant> grant = Grant::parse(text)) client.grants.push_back(*std::move(grant));
  }
  return client;
}

}  // namespace

Result<std::string> create_key(control::Control& control, const std::string& name,
                               std::span<const Grant> grants, Instant now) {
  if (!is_key_name(name)) {
    return fail(ErrorKind::invalid,
                "'{}' is not a key's name, which has up to {} letters, digits, '_' and '-'",
                printable(excerpt(name)), name_bytes_max);
  }
  std::string secret = to_hex(crypto::random_bytes(secret_bytes));
  control::KeyRecord key{name, now, hash_of(secret),
                         to_base64(crypto::public_key_of(signing_key_of(secret)))};
  for (const Grant& grant : grants) key.grants.push_back(format_as(grant));
  const Result<> added = control.add_key(key);
  if (!added && added.error().kind == ErrorKind::already_exists) {
    return fail(ErrorKind::already_exists,
                "there is already a key {}; choose another name, or revoke it first", name);
  }
  return added.transform([&] { return std::move(secret); });
}

Result<> revoke_key(control::Control& control, const std::string& name) {
  const auto key = is_key_name(name) ? control.key(name) : std::nullopt;
  if (key && !*key)
    return fail(ErrorKind::not_found, "there is no key {}; see `calve keys list`", printable(excerpt(name)));
  return control.remove_key(name);
}

Result<control::KeyRecord> Keyring::find(const std::string& name) {
  if (!is_key_name(name)) return wrong_credentials();
  const Duration now = clock_.uptime();
  std::unique_lock lock(mutex_);
  const auto known = known_.find(name);
  if (known != known_.end() && now < known->second.until) return known->second.record;
  if (std::exchange(second_, now / 1s) != now / 1s) misses_ = 0;
  if (known == known_.end() && ++misses_ > misses_per_second_max)
    return fail(ErrorKind::unavailable, "too many unknown keys are being tried");
  lock.unlock();

  const std::optional<control::KeyRecord> record = CALVE_TRY(control_.key(name));
  lock.lock();
  if (!record) {
    known_.erase(name);
    return wrong_credentials();
  }
  known_[name] = {*record, now + memory};
  return *record;
}

Result<Client> Keyring::check_secret(const std::string& name, std::string_view secret) {
  const control::KeyRecord key = CALVE_TRY(find(name));
  if (!crypto::is_same_secret(hash_of(secret), key.secret_hash)) return wrong_credentials();
  return client_of(key);
}

Result<std::string> Keyring::issue_token(const std::string& name, std::string_view secret,
                                         Duration lifetime) {
  CALVE_TRY(check_secret(name, secret));
  const std::string claim = fmt::format("{}{}.{}", token_prefix, name, epoch_millis(clock_.now() + lifetime));
  return claim + "." + to_base64url(crypto::sign(signing_key_of(secret), claim));
}

bool Keyring::looks_like_token(std::string_view text) { return text.starts_with(token_prefix); }

Result<Client> Keyring::check_token(std::string_view token) {
  const std::vector<std::string> parts = split(token, '.');
  if (!looks_like_token(token) || parts.size() != 4) return wrong_credentials();
  const control::KeyRecord key = CALVE_TRY(find(parts[1]));
  if (!crypto::is_signed(from_base64(key.token_key).value_or(""), token.substr(0, token.rfind('.')),
                         from_base64url(parts[3]).value_or(""))) {
    return wrong_credentials();
  }
  if (parse_number<int64_t>(parts[2]) <= epoch_millis(clock_.now()))
    return fail(ErrorKind::denied, "the token has expired; ask for another");
  return client_of(key);
}

}  // namespace calve::access
