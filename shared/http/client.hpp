#pragma once

#include <stdexcept>
#include <stop_token>
#include <string>

#include "shared/base/json_fwd.hpp"
#include "shared/http/transport.hpp"

namespace fleet {

struct Endpoint {
  std::string url;
  std::string token;
};

/// A call that did not succeed. Without a reply, the status is 0.
class ApiError : public std::runtime_error {
 public:
  ApiError(int status, const std::string& message) : std::runtime_error(message), status_(status) {}

  int status() const { return status_; }
  bool is_transient() const { return status_ == 0 || status_ >= 500; }

 private:
  int status_;
};

struct CallOptions {
  /// Ends the call with Stopped.
  std::stop_token stop;
  /// For how long transient failures are retried. Every route can be called twice without harm.
  Seconds patience{0};
  /// How long one try may go without a byte moving.
  Seconds silence{60};
};

/// Calls a coordinator's API over one kept-alive connection. Each thread needs its own.
class ApiClient {
 public:
  /// Throws InputError for a URL or a token that cannot be sent.
  explicit ApiClient(const Endpoint& endpoint, CallOptions options = {});

  /// Paths start below /api/v1.
  Json get(const std::string& path);
  Json post(const std::string& path, const Json& body);
  std::string exchange(const char* method, const std::string& path, const std::string& body = {},
                       const char* content_type = "application/json");

 private:
  std::string try_once(const HttpRequest& request);

  Endpoint endpoint_;
  CallOptions options_;
  HttpTransport transport_;
};

}  // namespace fleet
