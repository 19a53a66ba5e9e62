#include "agent/system/leftovers.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>

#include "agent/system/processes.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/text.hpp"

namespace fleet {
namespace {

bool is_leftover(const ProcessFacts& process, const std::string& owner) {
  if (process.user != geteuid() || process.pid == getpid()) return false;
  const std::string prefix = fmt::format("{}={}:", kMarkVariable, owner);
  const Strings variables = split(read_proc_file(process.pid, "environ"), '\0');
  const auto mark = std::ranges::find_if(variables, [&](const std::string& each) { return each.starts_with(prefix); });
  const Strings numbers = mark != variables.end() ? split(mark->substr(prefix.size()), ':') : Strings{};
  if (numbers.size() != 2) return false;
  const auto pid = static_cast<pid_t>(parse_integer(numbers[0]).value_or(0));
  const auto keeper = find_process(pid);
  // It may only have been unreadable, for lack of descriptors, say.
  if (!keeper) return getpgid(pid) < 0 && errno == ESRCH;
  return keeper->has_ended || keeper->start != parse_integer(numbers[1]);
}

}  // namespace

std::string name_owner(const fs::path& state) {
  std::error_code unknown;
  return sha256(state.string() + fs::read_symlink("/proc/self/ns/pid", unknown).string()).substr(0, 16);
}

std::string make_mark(const std::string& owner) {
  return fmt::format("{}:{}:{}", owner, getpid(), find_process(getpid()).value_or(ProcessFacts{}).start);
}

void end_leftovers(const std::string& owner) {
  // One that has dropped the mark is known by its parent, and must stay known when that parent ends.
  ProcessList known;
  const auto find = [&] {
    known = find_trees(list_processes(), [&](const ProcessFacts& process) {
      const auto is_same = [&](const ProcessFacts& each) {
        return each.pid == process.pid && each.start == process.start;
      };
      return std::ranges::any_of(known, is_same) || is_leftover(process, owner);
    });
    return known;
  };
  if (find().empty()) return;
  spdlog::warn("ending processes that earlier jobs left behind: {}", known.size());
  if (!end_processes(find, after(kGracePeriod))) spdlog::warn("some of them outlast SIGKILL");
}

}  // namespace fleet
