#include "coordinator/github/setup.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <mutex>
#include <thread>

#include "coordinator/github/client.hpp"
#include "coordinator/github/permissions.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/daemon/http/server.hpp"
#include "shared/daemon/http/target.hpp"
#include "shared/http/listener.hpp"

namespace fleet::github {
namespace {

constexpr std::array kFiles{"github.toml", "github-app.pem", "github-webhook-secret"};

std::string html_text(std::string_view text) {
  std::string safe;
  for (const char c : text)
    safe +=
        std::string_view("<>&\"'").find(c) != std::string_view::npos ? fmt::format("&#{};", int{c}) : std::string(1, c);
  return safe;
}

Response page(const std::string& body, int status = 200) {
  return {status, "<!doctype html><meta charset=utf-8><title>gpufleet</title>" + body + '\n',
          "text/html; charset=utf-8"};
}

class Registration {
 public:
  Registration(const SetupOptions& options, std::string own_url)
      : folder_(options.folder), organization_(options.organization), own_url_(std::move(own_url)) {
    settings_.public_url = require_url("--public-url", options.public_url);
    settings_.url = require_url("--url", options.url);
  }

  std::string start_url() const { return fmt::format("{}/?state={}", own_url_, state_); }
  std::stop_token done() const { return done_.get_token(); }

  Response answer(const Target& target) {
    const std::scoped_lock lock(mutex_);
    if (!target.query.contains("state") || target.query.at("state") != state_ || done_.stop_requested())
      throw HttpError(403, "open the link that the command printed");
    return target.query.contains("code") ? finish(target.query.at("code")) : show_form();
  }

 private:
  Response show_form() const {
    const Json manifest{{"name", "gpufleet" + (organization_.empty() ? "" : "-" + organization_)},
                        {"url", settings_.public_url},
                        {"hook_attributes", {{"url", settings_.webhook_url()}}},
                        {"redirect_url", own_url_ + "/created"},
                        {"public", false},
                        {"default_permissions", needed_permissions()},
                        {"default_events", needed_events()}};
    const std::string owner = organization_.empty() ? "" : "/organizations/" + url_encode(organization_);
    return page(fmt::format(
        R"(<form method="post" action="{}"><input type="hidden" name="manifest" value="{}">)"
        "<p>GitHub will show the App's name for you to confirm.</p><button>Create the GitHub App</button></form>",
        html_text(fmt::format("{}{}/settings/apps/new?state={}", settings_.url, owner, state_)),
        html_text(dump_json(manifest))));
  }

  Response finish(const std::string& code) {
    const std::string url = fmt::format("{}/app-manifests/{}/conversions", api_url_of(settings_.url), url_encode(code));
    const HttpReply reply =
        HttpTransport().send({"POST", url, api_headers(settings_.api_version), ""}, Seconds(30), {});
    if (reply.status != 201)
      throw HttpError(502, fmt::format("GitHub answered {}; start again from the first link", reply.status));
    const Json app = parse_json(reply.body);
    write_file(folder_ / kFiles[1], text_at(app, "/pem"));
    write_file(folder_ / kFiles[2], text_at(app, "/webhook_secret") + '\n');
    write_file(folder_ / kFiles[0],
               fmt::format("public_url = {}\nurl = {}\napp_id = {}\nprivate_key_file = \"{}\"\nwebhook_secret_file = "
                           "\"{}\"\n\n[[repositories]]\nname = {}\n",
                           dump_json(settings_.public_url), dump_json(settings_.url), number_at(app, "/id"), kFiles[1],
                           kFiles[2], dump_json(text_at(app, "/owner/login") + "/*")));
    const std::string install = text_at(app, "/html_url") + "/installations/new";
    fmt::print(
        "The App exists. Now:\n  1. Install it on your repositories: {}\n  2. Start: fleet-coordinator --github {}\n  "
        "3. Check: fleetctl doctor\n",
        printable(install), (folder_ / kFiles[0]).string());
    done_.request_stop();
    return page(fmt::format(R"(<p>The App exists. Now <a href="{}">install it on your repositories</a>.</p>)",
                            html_text(install)));
  }

  fs::path folder_;
  std::string organization_;
  std::string own_url_;
  Settings settings_;
  std::string state_ = random_hex(16);
  std::mutex mutex_;
  std::stop_source done_;
};

}  // namespace

void set_up_app(const SetupOptions& options, const std::stop_token& stop) {
  // GitHub tells the secrets once, so all that could keep them from being saved is found first.
  umask(S_IRWXG | S_IRWXO);
  fs::create_directories(options.folder);
  for (const char* name : kFiles) {
    const fs::path file = fs::path(options.folder) / name;
    if (fs::exists(fs::symlink_status(file))) throw InputError(fmt::format("{} exists already", file.string()));
    write_file(file, "");
    fs::remove(file);
  }
  const Fd listener = listen_on(options.listen);
  Registration registration(options, url_of(listener));
  const auto admit = [&](const RequestHead& head) {
    return Admission{.respond = [&, target = parse_target(head.target)](const std::string& /*body*/, bool /*again*/) {
      return registration.answer(target);
    }};
  };
  const auto explain = [](const std::exception& error) {
    const auto* refusal = dynamic_cast<const HttpError*>(&error);
    return page("<p>" + html_text(error.what()) + "</p>", refusal != nullptr ? refusal->status() : 500);
  };
  HttpServer server(listener, {admit, explain}, 1);
  fmt::print("Open this in a browser that is signed in to GitHub: {}\n", registration.start_url());
  std::fflush(stdout);
  const std::jthread serving([&](const std::stop_token& done) { server.run(done); });
  while (!registration.done().stop_requested()) {
    if (!sleep_for(Seconds(0.1), stop)) throw Stopped();
  }
  sleep_for(Seconds(1), stop);  // For the last page to reach the browser.
}

}  // namespace fleet::github
