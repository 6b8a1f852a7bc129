#include "push/fingerprint.h"

#include <xxhash.h>

namespace calve::push {

Fingerprint::Fingerprint() : state_(XXH3_createState(), XXH3_freeState) { XXH3_64bits_reset(state_.get()); }

Fingerprint& Fingerprint::add(std::string_view bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

uint64_t Fingerprint::value() const { return XXH3_64bits_digest(state_.get()); }

}  // namespace calve::push
