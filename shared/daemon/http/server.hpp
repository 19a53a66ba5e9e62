#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "shared/base/fd.hpp"
#include "shared/daemon/http/message.hpp"

namespace fleet {

/// What is to be done with a request, decided from its head before any of its body is read.
struct Admission {
  std::size_t body_limit = 0;
  /// Wakes the request while it is held.
  std::string topic;
  /// `again` says that the request has been held.
  std::function<Response(const std::string& body, bool again)> respond;
};

struct Application {
  std::function<Admission(const RequestHead&)> admit;
  /// The reply to a request whose handling threw.
  std::function<Response(const std::exception&)> explain;
};

/// One thread does all socket work, and a pool runs the application. A held request takes up neither.
class HttpServer {
 public:
  HttpServer(const Fd& listener, Application application, std::size_t workers);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  void run(const std::stop_token& stop);
  /// Safe to call from any thread.
  void wake(const std::string& topic);

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace fleet
