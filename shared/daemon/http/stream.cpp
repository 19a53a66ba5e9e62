#include "shared/daemon/http/stream.hpp"

#include <spdlog/spdlog.h>

#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <optional>

#include "shared/base/error.hpp"
#include "shared/base/files.hpp"
#include "shared/base/text.hpp"

namespace fleet {
namespace {

namespace asio = boost::asio;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;

constexpr char kHandshakeRecord = 0x16;

TlsContext load_context(const TlsFiles& files) {
  auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  SSL_CTX_set_options(context->native_handle(), SSL_OP_NO_RENEGOTIATION);
  // OpenSSL would otherwise ask the terminal.
  context->set_password_callback([](std::size_t /*most*/, auto /*purpose*/) { return std::string(); });
  std::string what = "--tls-cert: " + files.certificate + " is no certificate in PEM";
  try {
    context->use_certificate_chain(asio::buffer(decode_text_file(read_file(files.certificate))));
    what = "--tls-key: " + files.key + " is not the certificate's key, in PEM and without a passphrase";
    context->use_private_key(asio::buffer(decode_text_file(read_file(files.key))), asio::ssl::context::pem);
  } catch (const boost::system::system_error& error) {
    throw InputError(what + " (" + error.code().message() + ")");
  }
  if (SSL_CTX_check_private_key(context->native_handle()) != 1) throw InputError(what);
  return context;
}

}  // namespace

Certificates::Certificates(TlsFiles files) : files_(std::move(files)) {
  if (files_.certificate.empty() != files_.key.empty()) throw InputError("--tls-cert and --tls-key go together");
  if (files_.certificate.empty()) return;
  loaded_ = read_both();
  context_ = load_context(files_);
}

std::string Certificates::read_both() const {
  try {
    return read_file(files_.certificate) + read_file(files_.key);
  } catch (const std::system_error& error) {
    throw InputError(error.what());
  }
}

TlsContext Certificates::current() {
  if (!context_ || since(checked_) < Seconds(1)) return context_;
  checked_ = Clock::now();
  try {
    if (const std::string now = read_both(); std::exchange(loaded_, now) != now) {
      context_ = load_context(files_);
      spdlog::info("the renewed certificate is in use");
    }
  } catch (const std::exception& error) {
    spdlog::warn("the old certificate stays in use: {}", error.what());
  }
  return context_;
}

struct ClientStream::State {
  explicit State(tcp::socket accepted)
      : socket(std::make_shared<tcp::socket>(std::move(accepted))), timer(socket->get_executor()) {}

  /// Closes the socket unless it is gone by the deadline.
  class Alarm {
   public:
    Alarm(State& state, Deadline deadline) : timer_(state.timer) {
      timer_.expires_after(deadline - Clock::now());
      timer_.async_wait([socket = state.socket](boost::system::error_code cancelled) {
        if (!cancelled) [[maybe_unused]]
          const auto ignored = socket->close(cancelled);
      });
    }
    Alarm(const Alarm&) = delete;
    Alarm& operator=(const Alarm&) = delete;
    ~Alarm() {
      boost::system::error_code ignored;
      timer_.cancel(ignored);
    }

   private:
    asio::steady_timer& timer_;
  };

  std::shared_ptr<tcp::socket> socket;
  asio::steady_timer timer;
  TlsContext context;
  std::optional<asio::ssl::stream<tcp::socket&>> tls;
};

ClientStream::ClientStream(tcp::socket socket) : state_(std::make_unique<State>(std::move(socket))) {
  boost::system::error_code error;
  [[maybe_unused]] const auto ignored = state_->socket->set_option(tcp::no_delay(true), error);
}

ClientStream::~ClientStream() {
  close();
}

awaitable<void> ClientStream::secure(TlsContext context, Deadline deadline) {
  const State::Alarm alarm(*state_, deadline);
  char first = 0;
  co_await state_->socket->async_receive(asio::buffer(&first, 1), tcp::socket::message_peek, use_awaitable);
  if (first != kHandshakeRecord) co_return;
  state_->context = std::move(context);
  auto& tls = state_->tls.emplace(*state_->socket, *state_->context);
  co_await tls.async_handshake(asio::ssl::stream_base::server, use_awaitable);
}

awaitable<void> ClientStream::read(std::string& input, std::size_t most, Deadline deadline) {
  const State::Alarm alarm(*state_, deadline);
  const std::size_t held = input.size();
  input.resize(held + most);
  const asio::mutable_buffer room(input.data() + held, most);
  auto& tls = state_->tls;
  auto reading = tls ? tls->async_read_some(room, use_awaitable) : state_->socket->async_read_some(room, use_awaitable);
  const std::size_t count = co_await std::move(reading);
  input.resize(held + count);
}

awaitable<std::size_t> ClientStream::write(std::string_view first, std::string_view second, Deadline deadline) {
  const State::Alarm alarm(*state_, deadline);
  const std::array<asio::const_buffer, 2> pieces{asio::buffer(first), asio::buffer(second)};
  auto& tls = state_->tls;
  auto writing =
      tls ? tls->async_write_some(pieces, use_awaitable) : state_->socket->async_write_some(pieces, use_awaitable);
  co_return co_await std::move(writing);
}

void ClientStream::end_output() {
  state_->socket->shutdown(tcp::socket::shutdown_send);
}

void ClientStream::close() {
  boost::system::error_code error;
  [[maybe_unused]] const auto ignored = state_->socket->close(error);
}

bool ClientStream::is_encrypted() const {
  return state_->tls.has_value();
}

std::string ClientStream::peer() const {
  boost::system::error_code error;
  const tcp::endpoint other = state_->socket->remote_endpoint(error);
  return error ? "" : other.address().to_string();
}

}  // namespace fleet
