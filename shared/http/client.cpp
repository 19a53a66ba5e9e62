#include "shared/http/client.hpp"

#include <fmt/core.h>

#include "shared/base/json.hpp"

namespace fleet {
namespace {

std::string error_in(const HttpReply& reply) {
  const Json body = Json::parse(reply.body.substr(0, 65536), nullptr, false);
  if (body.is_object() && body.contains("error") && body["error"].is_string()) return body["error"];
  return fmt::format("HTTP {}: {}", reply.status, abridged(trim(reply.body), 200));
}

}  // namespace

ApiClient::ApiClient(const Endpoint& endpoint, CallOptions options)
    : endpoint_{require_url("the coordinator's URL", endpoint.url), require_token("the token", endpoint.token)},
      options_(std::move(options)) {}

Json ApiClient::get(const std::string& path) {
  return parse_json(exchange("GET", path));
}

Json ApiClient::post(const std::string& path, const Json& body) {
  return parse_json(exchange("POST", path, dump_json(body)));
}

std::string ApiClient::exchange(const char* method, const std::string& path, const std::string& body,
                                const char* content_type) {
  const HttpRequest request{method,
                            endpoint_.url + "/api/v1" + path,
                            {"Authorization: Bearer " + endpoint_.token, fmt::format("Content-Type: {}", content_type)},
                            body};
  std::optional<Deadline> give_up;
  for (Seconds delay(0.05);; delay = std::min(delay * 2, Seconds(1))) {
    try {
      return try_once(request);
    } catch (const ApiError& error) {
      if (!give_up) give_up = after(options_.patience);
      if (!error.is_transient() || Clock::now() >= *give_up) throw;
    }
    if (!sleep_for(delay, options_.stop)) throw Stopped();
  }
}

std::string ApiClient::try_once(const HttpRequest& request) {
  try {
    HttpReply reply = transport_.send(request, options_.silence, options_.stop);
    if (reply.status / 100 != 2) throw ApiError(reply.status, error_in(reply));
    return std::move(reply.body);
  } catch (const NoReply& error) {
    throw ApiError(0, fmt::format("cannot reach the coordinator: {}", error.what()));
  }
}

}  // namespace fleet
