#pragma once

#include "base/random.h"

namespace calve {

// Calls `attempt` until `is_worth_repeating` is false of its result, or `attempts_max` times. Each pause is
// at most twice the last, and of random length, so that clients that failed together do not return together.
auto with_back_off(Clock& clock, int attempts_max, Duration first_pause, auto attempt,
                   auto is_worth_repeating) {
  Duration pause = first_pause;
  for (int attempts = 1;; ++attempts, pause *= 2) {
    auto result = attempt();
    if (attempts == attempts_max || !is_worth_repeating(result)) return result;
    clock.sleep(pause / 2 + Duration(system_random().below(pause.count() / 2 + 1)));
  }
}

}  // namespace calve
