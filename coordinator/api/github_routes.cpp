#include "coordinator/api/route.hpp"
#include "coordinator/github/health.hpp"
#include "coordinator/github/inbox.hpp"
#include "coordinator/github/job.hpp"
#include "coordinator/github/signing.hpp"
#include "coordinator/store/acceptance.hpp"
#include "shared/base/digest.hpp"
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

const github::Settings& settings_of(const Call& call) {
  if (!call.settings.github) throw HttpError(404, "this coordinator was started without --github");
  return *call.settings.github;
}

Response receive(const Call& call) {
  const github::Settings& settings = settings_of(call);
  if (!github::is_signed(call.body, call.head.header("x-hub-signature-256"), settings.webhook_secret))
    throw HttpError(401, "X-Hub-Signature-256 is missing, or was not made with the webhook's secret");
  const std::string guid = call.head.header("x-github-delivery");
  require_name("X-GitHub-Delivery", guid);
  const auto event = github::read_delivery(settings, call.head.header("x-github-event"), payload_of(call.body));
  const char* outcome = "ignored";
  if (event) outcome = github::store_delivery(call.database, guid, event) ? "stored" : "repeated";
  return json_response({{"outcome", outcome}}, 202);
}

Response health(const Call& call) {
  const auto& settings = call.settings.github;
  return json_response({{"checks", settings ? github::check_health(*settings, call.database) : HealthChecks{}}});
}

Response list_approvals(const Call& call) {
  return document_response(call, "jobs.unapproved");
}

/// It goes the way of the check's own button, and so asks GitHub again whether the commit is still the tip.
Response press_button(const Call& call) {
  settings_of(call);
  const std::int64_t id = call.path_number(0, "a job's id");
  const github::Job job = call.database.transact([&](Transaction& transaction) {
    const Rows found = transaction.run("jobs.is_latest", {id});
    if (found.empty()) throw HttpError(404, "there is no such job");
    if (!found.front().boolean("is_latest")) throw HttpError(409, "a later check has taken this one's place");
    if (found.front().boolean("closed")) throw HttpError(409, "its pull request is closed");
    if (const SqlText& run = found.front().field("run"))
      require_seen(transaction, std::stoll(*run), call.query_id("revision"));
    return github::load_job(transaction, id);
  });
  const github::Event event{.kind = github::Event::Kind::button,
                            .repository = job.repository,
                            .sender = call.caller.name + " (token)",
                            .words = {call.target.segments.back()},
                            .external_id = job.external_id,
                            .is_authorised = true};
  github::store_delivery(call.database, "api-" + random_hex(16), event);
  return json_response(Json::object(), 202);
}

}  // namespace

Routes github_routes() {
  return {{"POST", "/github/webhook", std::nullopt, receive, kLargestDelivery},
          {.method = "GET", .path = "/github/health", .role = Role::reader, .handle = health, .is_private = true},
          {"GET", "/github/approvals", Role::reader, list_approvals},
          {"POST", "/github/jobs/{id}/approve", Role::submitter, press_button},
          {"POST", "/github/jobs/{id}/accept", Role::submitter, press_button},
          {"POST", "/github/jobs/{id}/rerun", Role::submitter, press_button}};
}

}  // namespace fleet
