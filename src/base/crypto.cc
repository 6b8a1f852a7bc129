#include "base/crypto.h"

#include <memory>
#include <span>

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <openssl/hmac.h>
#include "base/result.h"

namespace calve::crypto {
namespace {

constexpr size_t key_bytes = 32;
constexpr size_t signature_bytes = 64;

using Key = std::unique_ptr<EVP_PKEY, decltype([](EVP_PKEY* key) { EVP_PKEY_free(key); })>;
using Context = std::unique_ptr<EVP_MD_CTX, decltype([](EVP_MD_CTX* context) { EVP_MD_CTX_free(context); })>;

const unsigned char* from(std::span<const char> bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* into(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

Key private_key_from(std::string_view bytes) {
  Key key(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, from(bytes), bytes.size()));
  CALVE_CHECK(key != nullptr);
  return key;
}

}  // namespace

std::string sha256(std::string_view bytes) {
  std::string digest(32, '\0');
  CALVE_CHECK(EVP_Digest(from(bytes), bytes.size(), into(digest), nullptr, EVP_sha256(), nullptr) == 1);
  return digest;
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string digest(32, '\0');
  CALVE_CHECK(HMAC(EVP_sha256(), key.begin(), static_cast<int>(key.size()), from(bytes), bytes.size(),
                   into(digest), nullptr) != nullptr);
  return digest;
}

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  CALVE_CHECK(RAND_bytes(into(bytes), static_cast<int>(count)) == 1);
  return bytes;
}

bool is_same_secret(std::string_view one, std::string_view other) {
  return one.size() == other.size() && CRYPTO_memcmp(from(one), from(other), one.size()) == 0;
}

std::string public_key_of(std::string_view private_key) {
  std::string key(key_bytes, '\0');
  size_t size = key.size();
  CALVE_CHECK(EVP_PKEY_get_raw_public_key(private_key_from(private_key).get(), into(key), &size) == 1);
  return key;
}

std::string sign(std::string_view private_key, std::string_view message) {
  const Key key = private_key_from(private_key);
  const Context context(EVP_MD_CTX_new());
  std::string signature(signature_bytes, '\0');
  size_t size = signature.size();
  CALVE_CHECK(EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1);
  CALVE_CHECK(EVP_DigestSign(context.get(), into(signature), &size, from(message), message.size()) == 1);
  return signature;
}

bool is_signed(std::string_view public_key, std::string_view message, std::string_view signature) {
  const Key key(EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, from(public_key), public_key.size()));
  const Context context(EVP_MD_CTX_new());
  return key != nullptr && EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
         EVP_DigestVerify(context.get(), from(signature), signature.size(), from(message), message.size()) ==
             1;
}

}  // namespace calve::crypto
