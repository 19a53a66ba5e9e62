#include "shared/base/signals.hpp"

#include <pthread.h>
#include <unistd.h>

#include <csignal>

namespace fleet {

ShutdownSignal::ShutdownSignal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaddset(&signals, SIGHUP);  // Respect nohup.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // An inherited "ignore" would hide children's exit statuses.
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  listener_ = std::thread([this, signals] {
    int signal = 0;
    while (sigwait(&signals, &signal) == 0 && !closing_) {
      if (!source_.request_stop() && signal == SIGINT) _exit(128 + SIGINT);
    }
  });
}

ShutdownSignal::~ShutdownSignal() {
  closing_ = true;
  pthread_kill(listener_.native_handle(), SIGINT);
  listener_.join();
}

}  // namespace fleet
