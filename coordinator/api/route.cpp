#include "coordinator/api/route.hpp"

#include <fmt/core.h>

#include "shared/base/json.hpp"

namespace fleet {

std::int64_t parse_id(const std::string& text, const char* what) {
  const auto id = parse_integer(text);
  if (!id) throw InputError(fmt::format("{} is a whole number, not '{}'", what, abridged(text, 80)));
  return *id;
}

Json Call::json() const {
  return body.empty() ? Json::object() : parse_json(body);
}

std::optional<std::string> Call::query(const std::string& name) const {
  const auto found = target.query.find(name);
  return found != target.query.end() ? std::optional(found->second) : std::nullopt;
}

std::int64_t Call::query_number(const std::string& name, std::int64_t fallback, std::int64_t most) const {
  const auto text = query(name);
  const std::int64_t number = text ? parse_integer(*text).value_or(-1) : fallback;
  if (number < 0 || number > most)
    throw InputError(fmt::format("'{}' must be a whole number from 0 to {}", name, most));
  return number;
}

Response json_response(const Json& body, int status) {
  return {status, dump_json(body) + '\n'};
}

}  // namespace fleet
