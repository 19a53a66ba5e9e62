#include "coordinator/api/route.hpp"
#include "coordinator/github/health.hpp"
#include "coordinator/github/inbox.hpp"
#include "coordinator/github/signing.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

/// GitHub sends no larger event.
constexpr std::size_t kLargestDelivery = std::size_t{26} << 20U;

/// A form holds the JSON in its field "payload". Which it is shows in the body, which is signed, as no header is.
Json payload_of(const std::string& body) {
  if (trim(body).starts_with('{')) return parse_json(body);
  const Target form = parse_target("?" + body);
  if (!form.query.contains("payload"))
    throw InputError("the body is neither a JSON object nor a form with a 'payload'");
  return parse_json(form.query.at("payload"));
}

Response receive(const Call& call) {
  if (!call.settings.github) throw HttpError(404, "this coordinator was started without --github");
  const github::Settings& settings = *call.settings.github;
  if (!github::is_signed(call.body, call.header("x-hub-signature-256"), settings.webhook_secret))
    throw HttpError(401, "X-Hub-Signature-256 is missing, or was not made with the webhook's secret");
  const std::string guid = call.header("x-github-delivery");
  require_name("X-GitHub-Delivery", guid);
  const auto event = github::read_delivery(settings, call.header("x-github-event"), payload_of(call.body));
  const char* outcome = "ignored";
  if (event) outcome = github::store_delivery(call.database, guid, event) ? "stored" : "repeated";
  return json_response({{"outcome", outcome}}, 202);
}

Response health(const Call& call) {
  const auto& settings = call.settings.github;
  return json_response({{"checks", settings ? github::check_health(*settings, call.database) : HealthChecks{}}});
}

}  // namespace

Routes github_routes() {
  return {{"POST", "/github/webhook", std::nullopt, receive, kLargestDelivery},
          {"GET", "/github/health", Role::reader, health}};
}

}  // namespace fleet
