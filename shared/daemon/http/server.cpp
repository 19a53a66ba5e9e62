#include "shared/daemon/http/server.hpp"

#include <fcntl.h>

#include <array>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <limits>

#include "shared/base/text.hpp"

namespace fleet {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using boost::beast::tcp_stream;
using Parser = http::request_parser<http::string_body>;

/// How long a client may leave a message unfinished without a byte moving.
constexpr std::chrono::seconds kSilence{60};
/// Held requests are asked again this often, in case an event was missed.
constexpr Seconds kPoll{1};

RequestHead head_of(const Parser& parser) {
  RequestHead head{std::string(parser.get().method_string()), std::string(parser.get().target())};
  for (const auto& field : parser.get())
    head.headers[lower(std::string(field.name_string()))] = std::string(field.value());
  return head;
}

HttpError too_large(std::size_t limit) {
  return {413, "this request's body may be " + std::to_string(limit) + " bytes at most"};
}

/// A request that waits for news of a topic.
class Waiter {
 public:
  using Registry = std::multimap<std::string, Waiter*>;

  Waiter(asio::io_context& io, Registry& registry, const std::string& topic)
      : timer_(io), registry_(registry), entry_(registry.emplace(topic, this)) {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { registry_.erase(entry_); }

  void wake() {
    woken_ = true;
    timer_.cancel();
  }

  awaitable<void> wait_until(Deadline deadline) {
    boost::system::error_code cancelled;
    timer_.expires_at(deadline);
    if (!woken_) co_await timer_.async_wait(asio::redirect_error(use_awaitable, cancelled));
    woken_ = false;
  }

 private:
  asio::steady_timer timer_;
  Registry& registry_;
  Registry::iterator entry_;
  bool woken_ = false;
};

}  // namespace

class HttpServer::Loop {
 public:
  Loop(const Fd& listener, Application application, std::size_t workers)
      : application_(std::move(application)), workers_(workers) {
    // The protocol matters only to calls that name an address, and there are none.
    acceptor_.assign(tcp::v6(), fcntl(listener.get(), F_DUPFD_CLOEXEC, 0));
  }

  void run(const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [this] { io_.stop(); });
    asio::co_spawn(io_, accept(), asio::detached);
    io_.run();
    workers_.join();
  }

  void wake(const std::string& topic) {
    asio::post(io_, [this, topic] {
      for (auto [entry, end] = waiters_.equal_range(topic); entry != end; ++entry) entry->second->wake();
    });
  }

 private:
  awaitable<void> accept() {
    for (;;) {
      boost::system::error_code error;
      tcp::socket socket = co_await acceptor_.async_accept(asio::redirect_error(use_awaitable, error));
      if (error) {
        asio::steady_timer pause(io_, std::chrono::milliseconds(100));  // Most likely out of descriptors.
        co_await pause.async_wait(use_awaitable);
        continue;
      }
      [[maybe_unused]] const auto ignored = socket.set_option(tcp::no_delay(true), error);
      asio::co_spawn(io_, converse(tcp_stream(std::move(socket))), asio::detached);
    }
  }

  /// Ends by an exception when the connection does.
  awaitable<void> converse(tcp_stream stream) {
    boost::beast::flat_buffer buffer;
    buffer.reserve(std::size_t{64} << 10U);
    for (bool keep_alive = true; keep_alive;) {
      Parser parser;
      parser.body_limit(std::numeric_limits<std::uint64_t>::max());
      stream.expires_after(kSilence);
      Response response;
      try {
        co_await http::async_read_header(stream, buffer, parser, use_awaitable);
        response = co_await answer(stream, buffer, parser);
      } catch (const boost::system::system_error& error) {
        const bool malformed = error.code().category() == make_error_code(http::error::bad_method).category();
        if (!malformed || error.code() == http::error::end_of_stream) throw;
        response = application_.explain(HttpError(400, "malformed HTTP: " + error.code().message()));
      } catch (const std::exception& error) {
        response = application_.explain(error);
      }
      keep_alive = parser.is_done() && parser.keep_alive();
      co_await send(stream, std::move(response), keep_alive);
    }
    co_await drain(stream);
  }

  awaitable<Response> answer(tcp_stream& stream, boost::beast::flat_buffer& buffer, Parser& parser) {
    const RequestHead head = head_of(parser);
    Admission admission;
    const std::function<void()> admit = [&] { admission = application_.admit(head); };
    co_await on_worker(admit);

    if (parser.content_length().value_or(0) > admission.body_limit) throw too_large(admission.body_limit);
    if (head.headers.contains("expect")) co_await send(stream, Response{.status = 100}, true);
    while (!parser.is_done()) {
      stream.expires_after(kSilence);
      co_await http::async_read_some(stream, buffer, parser, use_awaitable);
      if (parser.get().body().size() > admission.body_limit) throw too_large(admission.body_limit);
    }

    const Clock::time_point arrived = Clock::now();
    Waiter waiter(io_, waiters_, admission.topic);
    for (bool again = false;; again = true) {
      Response response;
      const std::function<void()> respond = [&] { response = admission.respond(parser.get().body(), again); };
      co_await on_worker(respond);
      const Seconds left = response.hold - since(arrived);
      if (left.count() <= 0) co_return response;
      co_await waiter.wait_until(after(std::min(left, kPoll)));
    }
  }

  awaitable<void> on_worker(const std::function<void()>& work) {
    co_await asio::co_spawn(workers_, call(work), use_awaitable);
  }

  static awaitable<void> call(const std::function<void()>& work) { co_return work(); }

  static awaitable<void> send(tcp_stream& stream, Response response, bool keep_alive) {
    http::response<http::string_body> message(static_cast<http::status>(response.status), 11, std::move(response.body));
    if (response.status >= 200) {
      message.set(http::field::content_type, response.content_type);
      message.set("X-Content-Type-Options", "nosniff");
      for (const auto& [name, value] : response.headers) message.set(name, value);
      if (response.status == 401) message.set(http::field::www_authenticate, "Bearer");
      message.keep_alive(keep_alive);
      message.prepare_payload();
    }
    for (http::response_serializer<http::string_body> serializer(message); !serializer.is_done();) {
      stream.expires_after(kSilence);
      co_await http::async_write_some(stream, serializer, use_awaitable);
    }
  }

  /// Closing with input unread would reset the connection, and the client might never see why it was refused.
  static awaitable<void> drain(tcp_stream& stream) {
    stream.socket().shutdown(tcp::socket::shutdown_send);
    stream.expires_after(std::chrono::seconds(5));
    std::array<char, 16384> unread{};
    for (;;) co_await stream.async_read_some(asio::buffer(unread), use_awaitable);
  }

  Application application_;
  // Outlives the context, whose end destroys the waiters.
  Waiter::Registry waiters_;
  asio::thread_pool workers_;
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
};

HttpServer::HttpServer(const Fd& listener, Application application, std::size_t workers)
    : loop_(std::make_unique<Loop>(listener, std::move(application), workers)) {}

HttpServer::~HttpServer() = default;

void HttpServer::run(const std::stop_token& stop) {
  loop_->run(stop);
}

void HttpServer::wake(const std::string& topic) {
  loop_->wake(topic);
}

}  // namespace fleet
