#include "push/answer.h"

#include <nlohmann/json.hpp>

namespace calve::push {

std::string to_json(const Answer& answer) {
  nlohmann::json stored = nlohmann::json::object();
  for (const auto& [name, count] : table::outcome_kinds) {
    if (answer.outcomes.*count != 0) stored[name] = answer.outcomes.*count;
  }
  for (const auto& [record, line, code, reason] : answer.rejections)
    stored["errors"].push_back({record, line, code, reason});
  return stored.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Result<Answer> parse_answer(std::string_view text) try {
  const auto stored = nlohmann::json::parse(text);
  Answer answer{.is_replay = true};
  for (const auto& [name, count] : table::outcome_kinds)
    answer.outcomes.*count = stored.value(name, int64_t{0});
  for (const nlohmann::json& error : stored.value("errors", nlohmann::json::array()))
    answer.rejections.push_back({error.at(0), error.at(1), error.at(2), error.at(3)});
  return answer;
} catch (const nlohmann::json::exception& error) {
  return fail(ErrorKind::corrupt, "the answer that is kept for this idempotency key is damaged: {}",
              error.what());
}

}  // namespace calve::push
