#pragma once

#include <map>
#include <mutex>

#include "access/grants.h"
#include "control/control.h"

// A key is a name, its grants, and a secret that only its holder has. Tokens are signed with a key pair that
// is derived from the secret. Only the public half is stored, so any worker can check a token, and nobody
// can make one from what is in the warehouse.
namespace calve::access {

// Gives the secret. A name that is taken is `already_exists`.
Result<std::string> create_key(control::Control& control, const std::string& name,
                               std::span<const Grant> grants, Instant now);
// Or `not_found`.
Result<> revoke_key(control::Control& control, const std::string& name);

// Thread-safe. Credentials that are wrong, or have expired, are `denied`.
class Keyring {
 public:
  // A key that is revoked works for at most this much longer.
  static constexpr Duration memory = 5s;

  Keyring(control::Control& control, const Clock& clock) : control_(control), clock_(clock) {}

  Result<Client> check_secret(const std::string& name, std::string_view secret);
  Result<std::string> issue_token(const std::string& name, std::string_view secret, Duration lifetime);

  [[nodiscard]] static bool looks_like_token(std::string_view text);
  Result<Client> check_token(std::string_view token);

 private:
  struct Known {
    control::KeyRecord record;
    Duration until{};
  };
  Result<control::KeyRecord> find(const std::string& name);

  control::Control& control_;
  const Clock& clock_;
  std::mutex mutex_;
  std::map<std::string, Known> known_;
  int64_t second_ = 0;
  int misses_ = 0;  // In that second.
};

}  // namespace calve::access
