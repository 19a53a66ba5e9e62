#include "shared/http/listener.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "shared/base/error.hpp"
#include "shared/base/text.hpp"

namespace fleet {

Fd listen_on(const std::string& address) {
  const auto colon = address.rfind(':');
  std::string host = colon == std::string::npos ? "" : address.substr(0, colon);
  const std::string port = colon == std::string::npos ? address : address.substr(colon + 1);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (const std::int64_t number = parse_integer(port).value_or(-1); number < 0 || number > 65535) {
    throw InputError("'" + address + "' must be HOST:PORT, with a port from 0 to 65535");
  }

  const std::string action = "cannot listen on " + address;
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.empty() ? "127.0.0.1" : host.c_str(), port.c_str(), &hints, &found)) {
    throw InputError(action + ": " + gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  Fd listener(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), action);
  const int reuse = 1;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse);
  if (bind(listener.get(), found->ai_addr, found->ai_addrlen) != 0 || listen(listener.get(), SOMAXCONN) != 0)
    throw_errno(action);
  return listener;
}

std::string url_of(const Fd& listener) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  if (getsockname(listener.get(), address, &size) != 0) throw_errno("the descriptor is not a socket");
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  if (storage.ss_family == AF_INET6) return fmt::format("http://[{}]:{}", host.data(), port.data());
  return fmt::format("http://{}:{}", host.data(), port.data());
}

}  // namespace fleet
