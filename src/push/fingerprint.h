#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

struct XXH3_state_s;

namespace calve::push {

// Tells a retry from another request that has its key by mistake. It is stored, so it must never change.
class Fingerprint {
 public:
  Fingerprint();

  Fingerprint& add(std::string_view bytes);
  [[nodiscard]] uint64_t value() const;

 private:
  std::shared_ptr<XXH3_state_s> state_;
};

}  // namespace calve::push
