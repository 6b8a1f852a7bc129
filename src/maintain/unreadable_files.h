#pragma once

#include <map>

#include "maintain/live_files.h"

namespace calve::maintain {

// Live files that a rewrite could not read. They are set aside, so that one bad file does not keep those
// around it from being merged for as long as nobody looks; and a damaged one is tried again now and then.
class UnreadableFiles {
 public:
  // Sets aside the file that the error names, until `retry_at` if it may be mended. False if it names none.
  bool note(const Error& error, const Inventory& inventory, Duration retry_at);
  void forget_those_gone(const Inventory& inventory);

  [[nodiscard]] Locations set_aside(Duration now) const;
  [[nodiscard]] Locations to_try(Duration now) const;
  [[nodiscard]] bool empty() const { return retry_times_.empty(); }
  [[nodiscard]] bool has_damaged() const;

 private:
  std::map<std::string, Duration> retry_times_;  // Duration::max() for a sound file that Calve cannot read.
};

inline bool is_damage(const Error& error) {
  return error.kind == ErrorKind::corrupt || error.kind == ErrorKind::not_found;
}

}  // namespace calve::maintain
