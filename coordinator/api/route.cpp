#include "coordinator/api/route.hpp"

#include <fmt/core.h>

#include <limits>

#include "coordinator/db/events.hpp"
#include "shared/base/json.hpp"

namespace fleet {

std::int64_t parse_id(const std::string& text, const char* what) {
  const auto id = parse_integer(text);
  if (!id) throw InputError(fmt::format("{} is a whole number, not '{}'", what, abridged(text, 80)));
  return *id;
}

std::int64_t run_in(const Strings& path_values) {
  return parse_id(path_values.at(0), "a run's id");
}

void Call::change(const char* action, const std::string& subject, const std::function<void(Transaction&)>& work) const {
  database.transact([&](Transaction& transaction) {
    work(transaction);
    audit(transaction, actor(), action, subject);
  });
}

Json Call::json() const {
  return body.empty() ? Json::object() : parse_json(body);
}

std::optional<std::string> Call::query(const std::string& name) const {
  const auto found = target.query.find(name);
  return found != target.query.end() ? std::optional(found->second) : std::nullopt;
}

std::string Call::needed_query(const std::string& name) const {
  const auto text = query(name);
  if (!text) throw InputError(fmt::format("the parameter '{}' is needed", name));
  return *text;
}

std::optional<std::int64_t> Call::query_id(const std::string& name) const {
  return query(name) ? std::optional(query_number(name, 0, std::numeric_limits<std::int64_t>::max())) : std::nullopt;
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

Response document_response(const Call& call, std::string_view statement, std::initializer_list<Param> parameters) {
  const Rows rows = call.database.run(statement, parameters);
  if (rows.empty()) throw HttpError(404, "there is nothing of that id");
  return {200, rows.front().text("document") + '\n'};
}

std::string topic_of_run(const Strings& path_values, const std::string& /*body*/) {
  return run_topic(run_in(path_values));
}

}  // namespace fleet
