#pragma once

#include <optional>
#include <string>
#include <string_view>

// Hashes, signatures and secrets. All that goes in and comes out is bytes.
namespace calve::crypto {

std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);
std::string random_bytes(size_t count);
// Takes as long wherever the two differ.
bool is_same_secret(std::string_view one, std::string_view other);

// Ed25519, whose private key is any 32 bytes.
std::string public_key_of(std::string_view private_key);
std::string sign(std::string_view private_key, std::string_view message);
bool is_signed(std::string_view public_key, std::string_view message, std::string_view signature);

}  // namespace calve::crypto
