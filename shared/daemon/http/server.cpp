#include "shared/daemon/http/server.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <limits>
#include <list>

#include "shared/base/text.hpp"
#include "shared/daemon/http/stream.hpp"

namespace fleet {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using RequestParser = http::request_parser<http::string_body>;

/// How long a connection may stand with no byte moving.
constexpr Seconds kSilence{60};
constexpr Seconds kTimeForHead{10};
constexpr Seconds kTimeForStrangersBody{15};
/// In bytes a second, beyond the first kSilence.
constexpr double kLeastSpeed = 16 << 10U;
constexpr std::uint32_t kLargestHead = 16U << 10U;
constexpr std::size_t kLargePiece = std::size_t{64} << 10U;
/// For the bodies on their way at one time, less the first kLargePiece of each.
constexpr std::size_t kRoomForKnown = std::size_t{1} << 30U;
constexpr std::size_t kRoomForStrangers = std::size_t{256} << 20U;
constexpr rlim_t kMostConnections = 16384;
constexpr std::size_t kUrgentWorkers = 2;
/// Held requests are asked again this often, in case an event was missed.
constexpr Seconds kPoll{3};

/// Leaves descriptors for the database and for git.
std::size_t count_allowed_connections() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return std::min(kMostConnections, files.rlim_cur - std::min<rlim_t>(files.rlim_cur / 4, 1024));
}

RequestHead head_of(const RequestParser& parser, const ClientStream& stream) {
  RequestHead head{std::string(parser.get().method_string()),
                   std::string(parser.get().target()),
                   {},
                   stream.peer(),
                   stream.is_encrypted()};
  for (const auto& field : parser.get())
    head.headers[lower(std::string(field.name_string()))] = std::string(field.value());
  return head;
}

std::string format_head(Response& response, bool keep_alive) {
  const auto reason = http::obsolete_reason(static_cast<http::status>(response.status));
  std::string head = fmt::format("HTTP/1.1 {} {}\r\n", response.status, std::string(reason));
  if (response.status < 200) return head + "\r\n";
  response.headers.insert({{"Content-Type", response.content_type},
                           {"Content-Length", std::to_string(response.body.size())},
                           {"X-Content-Type-Options", "nosniff"}});
  if (response.status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  if (!keep_alive) response.headers["Connection"] = "close";
  for (const auto& [name, value] : response.headers)
    head += fmt::format("{}: {}\r\n", name, value.substr(0, value.find_first_of("\r\n")));
  return head + "\r\n";
}

HttpError too_large(std::size_t limit) {
  return {413, "this request's body may be " + std::to_string(limit) + " bytes at most"};
}

/// Gives the parser as much of `input` as it takes.
void feed(RequestParser& parser, std::string& input) {
  if (input.empty()) return;
  boost::system::error_code error;
  input.erase(0, parser.put(asio::buffer(input), error));
  if (error == http::error::header_limit || (error == http::error::need_more && input.size() > 2 * kLargePiece))
    throw HttpError(431, fmt::format("a request's line and headers may be {} bytes at most", kLargestHead));
  if (error && error != http::error::need_more) throw HttpError(400, "malformed HTTP: " + error.message());
}

/// For the next piece of a transfer that began at `start`.
Deadline due_after(Clock::time_point start, std::size_t moved) {
  return after(std::min(kSilence, kSilence + Seconds(static_cast<double>(moved) / kLeastSpeed) - since(start)));
}

/// One body's part of the room that all have.
class Claim {
 public:
  explicit Claim(std::size_t& room) : room_(room) {}
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() { room_ += taken_; }

  void grow_to(std::size_t bytes) {
    const std::size_t more = std::max(bytes, kLargePiece) - kLargePiece - taken_;
    if (more > room_) throw HttpError(429, "too many large transfers are under way; try again");
    room_ -= more;
    taken_ += more;
  }

 private:
  std::size_t& room_;
  std::size_t taken_ = 0;
};

/// The connections that are not serving a known caller, the longest such first. They make way when there are too many.
using Expendable = std::list<ClientStream*>;

class Client {
 public:
  Client(tcp::socket socket, Expendable& expendable, std::size_t& count)
      : stream(std::move(socket)), expendable_(expendable), count_(count) {
    ++count_;
    set_expendable(true);
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() {
    set_expendable(false);
    --count_;
  }

  bool is_expendable() const { return is_listed_; }
  void set_expendable(bool is_listed) {
    if (std::exchange(is_listed_, is_listed)) expendable_.erase(place_);
    if (is_listed) place_ = expendable_.insert(expendable_.end(), &stream);
  }

  ClientStream stream;
  /// Read, and not yet parsed.
  std::string input;

 private:
  Expendable& expendable_;
  std::size_t& count_;
  Expendable::iterator place_;
  bool is_listed_ = false;
};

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

  /// Says whether it was woken.
  awaitable<bool> wait_until(Deadline deadline) {
    boost::system::error_code cancelled;
    timer_.expires_after(deadline - Clock::now());
    if (!woken_) co_await timer_.async_wait(asio::redirect_error(use_awaitable, cancelled));
    co_return std::exchange(woken_, false);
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
  Loop(const Fd& listener, Application application, std::size_t workers, const TlsFiles& tls)
      : application_(std::move(application)), certificates_(tls), workers_(workers) {
    // The protocol matters only to calls that name an address, and there are none.
    acceptor_.assign(tcp::v6(), fcntl(listener.get(), F_DUPFD_CLOEXEC, 0));
  }

  void run(const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [this] { io_.stop(); });
    asio::co_spawn(io_, accept(), asio::detached);
    io_.run();
    workers_.join();
    urgent_workers_.join();
  }

  void wake(const std::string& topic) {
    asio::post(io_, [this, topic] {
      for (auto [entry, end] = waiters_.equal_range(topic); entry != end; ++entry) entry->second->wake();
    });
  }

 private:
  awaitable<void> accept() {
    const std::size_t most = count_allowed_connections();
    for (;;) {
      boost::system::error_code error;
      tcp::socket socket = co_await acceptor_.async_accept(asio::redirect_error(use_awaitable, error));
      if (!error) asio::co_spawn(io_, converse(std::move(socket)), asio::detached);
      if ((error || connections_ >= most) && !expendable_.empty()) {
        expendable_.front()->close();
        expendable_.splice(expendable_.end(), expendable_, expendable_.begin());
      } else if (error) {
        asio::steady_timer pause(io_, std::chrono::milliseconds(100));  // Most likely out of descriptors.
        co_await pause.async_wait(use_awaitable);
      }
    }
  }

  /// Ends by an exception when the connection does.
  awaitable<void> converse(tcp::socket socket) {
    Client client(std::move(socket), expendable_, connections_);
    const TlsContext tls = certificates_.current();
    if (tls) co_await client.stream.secure(tls, after(kTimeForHead));
    for (bool keep_alive = true; keep_alive;) {
      RequestParser parser;
      Response response;
      std::optional<Claim> claim;
      try {
        co_await read_head(client, parser);
        if (tls && !client.stream.is_encrypted()) throw HttpError(400, "this port speaks TLS; use https://");
        response = co_await answer(client, parser);
        claim.emplace(client.is_expendable() ? room_for_strangers_ : room_for_known_).grow_to(response.body.size());
      } catch (const boost::system::system_error&) {
        throw;
      } catch (const std::exception& error) {
        response = application_.explain(error);
      }
      keep_alive = parser.is_done() && parser.keep_alive();
      const bool has_body = !parser.is_header_done() || parser.get().method() != http::verb::head;
      co_await send(client, response, keep_alive, has_body);
      client.set_expendable(true);
    }
    // Closing with input unread would reset the connection, and the client might never see why it was refused.
    client.stream.end_output();
    for (const Deadline deadline = after(Seconds(5)); Clock::now() < deadline; client.input.clear())
      co_await client.stream.read(client.input, kLargePiece, deadline);
  }

  static awaitable<void> read_head(Client& client, RequestParser& parser) {
    constexpr std::size_t kSmallPiece = 2048;
    parser.header_limit(kLargestHead);
    parser.body_limit(std::numeric_limits<std::uint64_t>::max());
    client.input.shrink_to_fit();
    if (client.input.empty()) co_await client.stream.read(client.input, kSmallPiece, after(kSilence));
    const Deadline deadline = after(kTimeForHead);
    for (feed(parser, client.input); !parser.is_header_done(); feed(parser, client.input))
      co_await client.stream.read(client.input, kSmallPiece, deadline);
  }

  static awaitable<void> read_body(Client& client, RequestParser& parser, const Admission& admission, Claim& claim) {
    const Clock::time_point start = Clock::now();
    const Deadline for_stranger = after(kTimeForStrangersBody);
    parser.eager(true);
    while (!parser.is_done()) {
      feed(parser, client.input);
      const std::size_t received = parser.get().body().size();
      if (received > admission.body_limit) throw too_large(admission.body_limit);
      claim.grow_to(received);
      if (parser.is_done()) break;
      const Deadline deadline = admission.is_known ? due_after(start, received) : for_stranger;
      co_await client.stream.read(client.input, kLargePiece, deadline);
    }
    client.input.shrink_to_fit();
  }

  awaitable<Response> answer(Client& client, RequestParser& parser) {
    const RequestHead head = head_of(parser, client.stream);
    asio::thread_pool& pool = application_.is_urgent && application_.is_urgent(head) ? urgent_workers_ : workers_;
    Admission admission;
    const std::function<void()> admit = [&] { admission = application_.admit(head); };
    co_await run_on(pool, admit);
    if (admission.is_known) client.set_expendable(false);

    if (parser.content_length().value_or(0) > admission.body_limit) throw too_large(admission.body_limit);
    Response go_on{.status = 100};
    if (head.headers.contains("expect")) co_await send(client, go_on, true, false);
    Claim claim(admission.is_known ? room_for_known_ : room_for_strangers_);
    co_await read_body(client, parser, admission, claim);

    const Clock::time_point arrived = Clock::now();
    const std::string& body = parser.get().body();
    Waiter waiter(io_, waiters_, admission.topic ? admission.topic(body) : "");
    for (bool again = false;; again = true) {
      Response response;
      const std::function<void()> respond = [&] { response = admission.respond(body, again); };
      co_await run_on(pool, respond);
      const Seconds left = response.hold - since(arrived);
      if (left.count() <= 0) co_return response;
      const bool has_news = co_await waiter.wait_until(after(std::min(left, kPoll)));
      if (!has_news && left <= kPoll) co_return response;
    }
  }

  static awaitable<void> run_on(asio::thread_pool& pool, const std::function<void()>& work) {
    co_await asio::co_spawn(pool, call(work), use_awaitable);
  }

  static awaitable<void> call(const std::function<void()>& work) { co_return work(); }

  static awaitable<void> send(Client& client, Response& response, bool keep_alive, bool has_body) {
    const std::string whole_head = format_head(response, keep_alive);
    std::string_view head = whole_head;
    std::string_view body = has_body ? response.body : std::string_view();
    const Clock::time_point start = Clock::now();
    for (std::size_t sent = 0; !head.empty() || !body.empty();) {
      const std::size_t count = co_await client.stream.write(head, body, due_after(start, sent));
      const std::size_t of_head = std::min(count, head.size());
      head.remove_prefix(of_head);
      body.remove_prefix(count - of_head);
      sent += count;
    }
  }

  Application application_;
  Certificates certificates_;
  // These outlive the context, whose end destroys what refers to them.
  Waiter::Registry waiters_;
  Expendable expendable_;
  std::size_t connections_ = 0;
  std::size_t room_for_known_ = kRoomForKnown;
  std::size_t room_for_strangers_ = kRoomForStrangers;
  asio::thread_pool workers_;
  asio::thread_pool urgent_workers_{kUrgentWorkers};
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
};

HttpServer::HttpServer(const Fd& listener, Application application, std::size_t workers, const TlsFiles& tls)
    : loop_(std::make_unique<Loop>(listener, std::move(application), workers, tls)) {}

HttpServer::~HttpServer() = default;

void HttpServer::run(const std::stop_token& stop) {
  loop_->run(stop);
}

void HttpServer::wake(const std::string& topic) {
  loop_->wake(topic);
}

}  // namespace fleet
