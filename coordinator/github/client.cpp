#include "coordinator/github/client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "coordinator/github/signing.hpp"
#include "shared/base/json.hpp"

namespace fleet::github {
namespace {

constexpr Seconds kSilence{30};
constexpr int kMostRedirects = 5;
constexpr int kMostPages = 1000;
/// An installation's token lasts an hour, and a fetch that starts with it must be able to finish.
constexpr Seconds kTokenUse{40 * 60};

Json body_of(const HttpReply& reply) {
  try {
    return reply.body.empty() ? Json() : parse_json(reply.body);
  } catch (const InputError& error) {
    throw CallError(0, fmt::format("GitHub's reply is {}", error.what()));
  }
}

std::string next_page(const HttpReply& reply) {
  const std::string links = reply.header("link");
  const std::size_t mark = links.find("rel=\"next\"");
  const std::size_t open = mark != std::string::npos ? links.rfind('<', mark) : mark;
  return open != std::string::npos ? links.substr(open + 1, links.find('>', open) - open - 1) : "";
}

/// For how long nothing more may be sent. A reply that succeeded can say so too, by using up the last call.
std::optional<Seconds> find_pause(const HttpReply& reply, int limits_in_a_row) {
  const bool refused = reply.status == 403 || reply.status == 429;
  const auto retry_after = parse_number(reply.header("retry-after"));
  const auto reset = parse_number(reply.header("x-ratelimit-reset"));
  std::optional<double> seconds;
  if (refused && retry_after) {
    seconds = retry_after;
  } else if (reply.header("x-ratelimit-remaining") == "0" && reset) {
    seconds = *reset + 1 - Seconds(std::chrono::system_clock::now().time_since_epoch()).count();
  } else if (reply.status == 429 || (refused && lower(reply.body).find("rate limit") != std::string::npos)) {
    seconds = 60 * std::exp2(std::min(limits_in_a_row, 6));
  }
  return seconds ? std::optional(Seconds(std::fmin(std::fmax(*seconds, 1), 3700))) : std::nullopt;
}

std::string explain(const HttpRequest& request, const HttpReply& reply) {
  const Json body = Json::parse(reply.body.substr(0, 65536), nullptr, false);
  std::string cause = text_at(body, "/message");
  if (body.is_object() && body.contains("errors")) cause += " " + dump_json(body["errors"]);
  if (const std::string needed = reply.header("x-accepted-github-permissions"); !needed.empty() && reply.status == 403)
    cause += "; it needs the permission " + needed;
  return abridged(fmt::format("GitHub answered {} to {} {}: {}", reply.status, request.method,
                              request.url.substr(origin_of(request.url).size()), cause),
                  600);
}

}  // namespace

Strings api_headers(const std::string& api_version) {
  return {"Accept: application/vnd.github+json", "Content-Type: application/json",
          "X-GitHub-Api-Version: " + api_version};
}

Json Client::get(const Repository* as, const std::string& path) {
  return body_of(call(as, "GET", settings_.api_url + path, ""));
}

Json Client::find(const Repository* as, const std::string& path) {
  if (as != nullptr) credential_for(as);  // A missing installation is not a missing object.
  try {
    return get(as, path);
  } catch (const CallError& error) {
    if (error.status() != 404) throw;
    return {};
  }
}

void Client::for_each(const Repository* as, const std::string& path, const std::function<bool(const Json&)>& visit,
                      const char* member) {
  std::string url = settings_.api_url + path + (path.find('?') == std::string::npos ? "?" : "&") + "per_page=100";
  for (int pages = 0; !url.empty(); ++pages) {
    if (pages == kMostPages) throw CallError(0, "GitHub's list does not end: " + path);
    const HttpReply reply = call(as, "GET", url, "");
    const Json page = body_of(reply);
    const Json& items = member != nullptr && page.contains(member) ? page[member] : page;
    if (!items.is_array()) throw CallError(0, "GitHub's reply is not a list: " + path);
    if (!std::all_of(items.begin(), items.end(), visit)) return;
    url = next_page(reply);
  }
}

Json Client::write(const Repository& as, const char* method, const std::string& path, const Json& body) {
  return body_of(call(&as, method, settings_.api_url + path, dump_json(body)));
}

Repository Client::look_up(Repository repository) {
  if (settings_.is_app()) repository.installation = number_at(get(nullptr, repository.path("/installation")), "/id");
  Repository found = parse_repository(get(&repository, repository.path()));
  found.installation = repository.installation;
  return found;
}

std::string Client::token_for(const Repository& repository) {
  return credential_for(&repository).token;
}

Client::Credential Client::credential_for(const Repository* as) {
  if (!settings_.is_app()) return {settings_.token, "token"};
  if (as == nullptr) return {make_app_token(settings_.app_id, settings_.private_key), "app"};
  if (const auto known = credentials_.find(as->name);
      known != credentials_.end() && Clock::now() < known->second.expiry)
    return known->second;
  // Asked anew each time, since an App that is installed again gets another id.
  const std::int64_t installation = number_at(get(nullptr, as->path("/installation")), "/id");
  const std::string url = fmt::format("{}/app/installations/{}/access_tokens", settings_.api_url, installation);
  const std::string token =
      require_token("GitHub's token", text_at(body_of(call(nullptr, "POST", url, "{}")), "/token"));
  return credentials_[as->name] = {token, fmt::format("installation {}", installation), after(kTokenUse)};
}

HttpReply Client::call(const Repository* as, const char* method, const std::string& url, const std::string& body) {
  const HttpRequest request{method, url, api_headers(settings_.api_version), body, std::string_view(method) != "GET"};
  try {
    return send(credential_for(as), request);
  } catch (const CallError& error) {
    if (error.status() != 401 || as == nullptr || credentials_.erase(as->name) == 0) throw;
    return send(credential_for(as), request);
  }
}

HttpReply Client::send(const Credential& credential, HttpRequest request) {
  const Seconds pause = time_until(database_, "limit of " + credential.account).value_or(Seconds(0));
  if (pause.count() > 0)
    throw CallError(429, fmt::format("GitHub's rate limit lasts for {:.0f} s more", pause.count()), pause);
  request.headers.push_back("Authorization: Bearer " + credential.token);
  for (int redirects = 0;; ++redirects) {
    if (origin_of(request.url) != origin_of(settings_.api_url))
      throw CallError(
          400, "GitHub pointed to another server, which gets no token: " + abridged(origin_of(request.url), 200));
    HttpReply reply;
    try {
      reply = transport_.send(request, kSilence, stop_);
    } catch (const NoReply& error) {
      throw CallError(0, fmt::format("cannot reach GitHub: {}", error.what()));
    }
    const std::string location = reply.header("location");
    if (reply.status / 100 != 3 || location.empty() || redirects == kMostRedirects) {
      check(credential, request, reply);
      return reply;
    }
    request.url = location.starts_with('/') ? origin_of(request.url) + location : location;
  }
}

void Client::check(const Credential& credential, const HttpRequest& request, const HttpReply& reply) {
  const std::optional<Seconds> pause = find_pause(reply, limits_in_a_row_);
  const bool limited = pause && (reply.status == 403 || reply.status == 429);
  if (limited || request.method != "GET") limits_in_a_row_ = limited ? limits_in_a_row_ + 1 : 0;
  if (pause) set_time(database_, "limit of " + credential.account, *pause);
  if (reply.status / 100 != 2) throw CallError(reply.status, explain(request, reply), limited ? pause : std::nullopt);
}

}  // namespace fleet::github
