#pragma once

#include <string>
#include <vector>

#include "decode/reject.h"
#include "table/progress.h"

// Records that are handed to Calve, by HTTP or in files, rather than read from a topic.
namespace calve::push {

// What became of the records of one request or load.
struct Answer {
  static constexpr size_t rejections_max = 100;

  struct Rejection {
    int64_t record = 0;  // Counted from 0.
    int64_t line = 0;    // Counted from 1.
    std::string code;
    std::string reason;
    bool operator==(const Rejection&) const = default;
  };

  table::Outcomes outcomes;
  std::vector<Rejection> rejections;  // The first ones.
  bool is_replay = false;             // It is what an earlier request with the same key was told.
};

// As it is kept with an idempotency key.
std::string to_json(const Answer& answer);
Result<Answer> parse_answer(std::string_view text);

}  // namespace calve::push
