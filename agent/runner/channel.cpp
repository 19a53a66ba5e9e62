#include "agent/runner/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "shared/base/json.hpp"

namespace fleet {
namespace {

constexpr std::size_t kLargestMessage = std::size_t{192} << 10U;
constexpr std::size_t kMostDescriptors = 8;

}  // namespace

std::pair<Fd, Fd> open_channel() {
  std::array<int, 2> ends{-1, -1};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("cannot open a socket pair");
  const timeval patience{.tv_sec = 60};
  setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  return {Fd(ends[0], "cannot open a socket pair"), Fd(ends[1], "cannot open a socket pair")};
}

bool send_message(const Fd& channel, const Json& message, const std::vector<int>& descriptors) {
  std::string text = dump_json(message);
  if (text.size() > kLargestMessage) throw std::runtime_error("an op's description is too large to pass to a runner");
  iovec content{text.data(), text.size()};
  msghdr header{.msg_iov = &content, .msg_iovlen = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptors * sizeof(int))> control{};
  if (!descriptors.empty()) {
    const std::size_t bytes = std::min(descriptors.size(), kMostDescriptors) * sizeof(int);
    header.msg_control = control.data();
    header.msg_controllen = CMSG_SPACE(bytes);
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    *rights = {CMSG_LEN(bytes), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), descriptors.data(), bytes);
  }
  return sendmsg(channel.get(), &header, MSG_NOSIGNAL) >= 0;
}

std::optional<Json> receive_message(const Fd& channel) {
  thread_local std::vector<char> buffer(kLargestMessage);
  ssize_t size = recv(channel.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  // A peer that ends with our message unread resets the channel, and its own last words come after that.
  if (size < 0 && errno == ECONNRESET) size = recv(channel.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size <= 0) return std::nullopt;
  return parse_json({buffer.data(), static_cast<std::size_t>(size)});
}

bool is_readable(const Fd& channel, int milliseconds) {
  pollfd watched{channel.get(), POLLIN};
  return poll(&watched, 1, milliseconds) > 0;
}

}  // namespace fleet
