#include "agent/runner/warm_parent.hpp"

#include <unistd.h>

#include "agent/runner/channel.hpp"
#include "agent/system/user_command.hpp"
#include "shared/base/names.hpp"

namespace fleet {

WarmParent::WarmParent(Host& host, Confinement confinement, Framework preload, Variables variables)
    : confinement_(std::move(confinement)), output_(memory_file()) {
  auto [ours, theirs] = open_channel();
  const std::string python = confinement_.environment->python.executable;
  // Triton reads it as it is imported.
  if (confinement_.gpu == nullptr) variables.emplace("TRITON_INTERPRET", "1");
  const Strings argv = by_way_of_shell({python, "-m", "fleet_runner", name_of(preload)});
  KeptCommand kept = host.confine(confinement_, argv, host.runner_folder(), std::move(variables));
  kept.command.descriptors = {{1, output_.get()}, {2, output_.get()}, {3, theirs.get()}};
  process_ = std::make_unique<KeptProcess>(kept);
  channel_ = std::move(ours);
}

void WarmParent::fork(const Json& settings, const std::vector<int>& descriptors) {
  // If the parent is gone, the descriptors close unanswered, and the runner's first wait reports that.
  send_message(channel_, settings, descriptors);
}

bool WarmParent::is_alive() {
  const std::scoped_lock lock(mutex_);
  return !is_retired_ && !process_->poll() && !is_readable(channel_) && breach().empty();
}

bool WarmParent::was_interrupted() {
  const std::scoped_lock lock(mutex_);
  return process_->was_interrupted();
}

void WarmParent::release() {
  const std::scoped_lock lock(mutex_);
  process_->release();
}

std::string WarmParent::output() const {
  std::string text(4000, '\0');
  const off_t size = lseek(output_.get(), 0, SEEK_END);
  const ssize_t count = pread(output_.get(), text.data(), text.size(), std::max<off_t>(0, size - std::ssize(text)));
  text.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  return text;
}

}  // namespace fleet
