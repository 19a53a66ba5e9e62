#include "agent/system/processes.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <set>
#include <thread>

#include "shared/base/text.hpp"

namespace fleet {
namespace {

constexpr Seconds kDying{5};
constexpr Seconds kLongestExitPause{0.05};

// Places in /proc/PID/stat, counted from after the name.
constexpr std::size_t kParentField = 1;
constexpr std::size_t kThreadsField = 17;
constexpr std::size_t kStartField = 19;
constexpr std::size_t kResidentField = 21;
constexpr std::size_t kIgnoredSignalsField = 30;

/// A keeper loses its name while it starts the sweeper in its place, so it first ignores this unused signal.
constexpr std::int64_t kSignOfKeeper = 1U << (SIGSTKFLT - 1U);

/// What a process starts once it has been warned may be its way of cleaning up, and is left to it. A sandbox's first
/// process passes no signal on. A keeper does, and a second warning could hit the cleaning up.
void warn_newcomers(const ProcessList& processes, std::set<pid_t>& warned) {
  std::set<pid_t> cleaning_up;
  for (const ProcessFacts& process : processes) {
    if (warned.contains(process.pid) && process.name != "bwrap") cleaning_up.insert(process.pid);
  }
  for (const ProcessFacts& process : processes) {
    if (cleaning_up.contains(process.parent)) cleaning_up.insert(process.pid);
    if (cleaning_up.contains(process.pid) || !warned.insert(process.pid).second) continue;
    kill(process.pid, SIGTERM);
    kill(process.pid, SIGCONT);
    if (process.is_keeper) cleaning_up.insert(process.pid);
  }
}

}  // namespace

fs::path proc_path(pid_t pid, const char* file) {
  return fs::path("/proc") / std::to_string(pid) / file;
}

std::string read_proc_file(pid_t pid, const char* file) {
  try {
    return read_file(proc_path(pid, file));
  } catch (const std::system_error&) {
    return {};
  }
}

std::optional<ProcessFacts> find_process(pid_t pid) {
  const std::string line = read_proc_file(pid, "stat");
  const std::size_t opening = line.find('(');
  const std::size_t closing = line.rfind(')');
  struct stat folder{};
  if (closing == std::string::npos || stat(proc_path(pid, "").c_str(), &folder) != 0) return std::nullopt;
  const Strings fields = split(line.substr(closing + 1), ' ');
  if (fields.size() <= kIgnoredSignalsField) return std::nullopt;
  const auto number = [&](std::size_t field) { return parse_integer(fields[field]).value_or(0); };
  const std::string name = line.substr(opening + 1, closing - opening - 1);
  return ProcessFacts{.pid = pid,
                      .parent = static_cast<pid_t>(number(kParentField)),
                      .user = folder.st_uid,
                      .name = name,
                      .threads = number(kThreadsField),
                      .start = number(kStartField),
                      .resident_bytes = number(kResidentField) * sysconf(_SC_PAGESIZE),
                      .has_ended = fields.front() == "Z" && number(kThreadsField) <= 1,
                      .is_keeper = name == kKeeperName || (number(kIgnoredSignalsField) & kSignOfKeeper) != 0};
}

ProcessList list_processes() {
  ProcessList all;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; !error && entry != end; entry.increment(error)) {
    const auto pid = parse_integer(entry->path().filename().string());
    if (auto process = pid ? find_process(static_cast<pid_t>(*pid)) : std::nullopt) all.push_back(std::move(*process));
  }
  return all;
}

ProcessList find_trees(const ProcessList& all, const std::function<bool(const ProcessFacts&)>& is_root) {
  ProcessList found;
  std::multimap<pid_t, const ProcessFacts*> by_parent;
  for (const ProcessFacts& process : all) {
    if (is_root(process)) {
      found.push_back(process);
    } else {
      by_parent.emplace(process.parent, &process);
    }
  }
  for (std::size_t next = 0; next < found.size(); ++next) {
    const pid_t parent = found[next].pid;
    while (const auto child = by_parent.extract(parent)) found.push_back(*child.mapped());
  }
  return found;
}

ProcessList find_own_descendants() {
  return find_trees(list_processes(), [self = getpid()](const ProcessFacts& each) { return each.parent == self; });
}

bool end_processes(const std::function<ProcessList()>& find, Deadline kill_at) {
  std::set<pid_t> warned;
  for (Seconds pause(0.001);; pause = std::min(pause * 1.5, kLongestExitPause)) {
    ProcessList left = find();
    std::erase_if(left, [](const ProcessFacts& process) { return process.has_ended; });
    if (left.empty()) return true;
    if (Clock::now() < kill_at) {
      warn_newcomers(left, warned);
    } else {
      for (const ProcessFacts& process : left) kill(process.pid, SIGKILL);
      if (since(kill_at) > kDying) return false;
    }
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace fleet
