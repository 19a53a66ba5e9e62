#pragma once

#include "coordinator/github/shared_state.hpp"
#include "shared/http/transport.hpp"

namespace fleet::github {

/// A call that did not succeed. Without a reply, the status is 0.
class CallError : public std::runtime_error {
 public:
  CallError(int status, const std::string& message, std::optional<Seconds> pause = std::nullopt)
      : std::runtime_error(message), status_(status), pause_(pause) {}

  int status() const { return status_; }
  /// Set for a rate limit: how long it lasts.
  std::optional<Seconds> pause() const { return pause_; }
  /// Whether the same call may well work soon.
  bool is_transient() const { return pause_ || status_ == 0 || status_ >= 500; }

 private:
  int status_;
  std::optional<Seconds> pause_;
};

/// GitHub's REST API. It keeps to rate limits that any coordinator has met, and sends credentials only to the
/// configured origin. Calls throw CallError or Stopped. Each thread needs its own.
///
/// A call is made for a repository, or with null as the App itself. A personal token serves for both.
class Client {
 public:
  Client(const Settings& settings, Database& database, std::stop_token stop)
      : settings_(settings), database_(database), stop_(std::move(stop)) {}

  Json get(const Repository* as, const std::string& path);
  /// Null for a 404.
  Json find(const Repository* as, const std::string& path);
  /// Gives `visit` each item of a list, page by page, until it returns false. `member` names a list inside each page.
  void for_each(const Repository* as, const std::string& path, const std::function<bool(const Json&)>& visit,
                const char* member = nullptr);
  /// Sent once: the caller finds out what became of a write that fails unclearly.
  Json write(const Repository& as, const char* method, const std::string& path, const Json& body);

  /// Fills in all that GitHub knows, given the name.
  Repository look_up(Repository repository);
  std::string token_for(const Repository& repository);
  /// git does not say that a token was revoked, so after any failure of its own a new one is made.
  void forget_token(const Repository& repository) { credentials_.erase(repository.name); }

 private:
  struct Credential {
    std::string token;
    /// Names the rate limit that its calls count against.
    std::string account;
    Deadline expiry = Deadline::max();
  };

  Credential credential_for(const Repository* as);
  HttpReply call(const Repository* as, const char* method, const std::string& url, const std::string& body);
  HttpReply send(const Credential& credential, HttpRequest request);
  void check(const Credential& credential, const HttpRequest& request, const HttpReply& reply);

  const Settings& settings_;
  Database& database_;
  std::stop_token stop_;
  HttpTransport transport_;
  /// By repository name.
  std::map<std::string, Credential> credentials_;
  int limits_in_a_row_ = 0;
};

/// What every request to the API carries, apart from its credential.
Strings api_headers(const std::string& api_version);

}  // namespace fleet::github
