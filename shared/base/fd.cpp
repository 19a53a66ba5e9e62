#include "shared/base/fd.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "shared/base/error.hpp"

namespace fleet {

Fd::Fd(int result, const std::string& action) : fd_(result) {
  if (result < 0) throw_errno(action);
}

Fd& Fd::operator=(Fd&& other) noexcept {
  if (this != &other) {
    close();
    fd_ = std::exchange(other.fd_, -1);
  }
  return *this;
}

void Fd::close() noexcept {
  if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

Pipe Pipe::open() {
  std::array<int, 2> ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot open a pipe");
  return {Fd(ends[0], "pipe"), Fd(ends[1], "pipe")};
}

std::string path_through_fd(int fd) {
  return "/proc/self/fd/" + std::to_string(fd);
}

Fd memory_file(std::string_view content) {
  Fd file(memfd_create("gpufleet", MFD_CLOEXEC | MFD_ALLOW_SEALING), "cannot make a file in memory");
  write_all(file.get(), content);
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string read_all(int fd) {
  std::string bytes;
  std::array<char, 65536> buffer;
  while (true) {
    const ssize_t count = ::read(fd, buffer.data(), buffer.size());
    if (count == 0) return bytes;
    if (count > 0) {
      bytes.append(buffer.data(), static_cast<std::size_t>(count));
    } else if (errno != EINTR) {
      throw_errno("cannot read");
    }
  }
}

void write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EINTR) {
      throw_errno("cannot write");
    }
  }
}

}  // namespace fleet
