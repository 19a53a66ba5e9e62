#include "coordinator/slurm/commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "shared/base/error.hpp"
#include "shared/base/process.hpp"

namespace fleet::slurm {
namespace {

constexpr std::string_view kJobPrefix = "gpufleet-";
constexpr Seconds kPatience{20};

std::string quote(std::string_view word) {
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

/// A job inherits these, so the coordinator's secrets must not be among them.
Variables harmless_variables() {
  Variables variables = current_variables();
  std::erase_if(variables, [](const auto& variable) {
    const std::string& name = variable.first;
    return !contains({"PATH", "HOME", "USER", "LOGNAME", "LANG", "SLURM_CONF", "SLURM_CONF_SERVER"}, name) &&
           !name.starts_with("SBATCH_");
  });
  return variables;
}

std::string run(Strings argv, std::string_view input, const std::stop_token& stop) {
  const std::string name = argv.front();
  const auto program = find_program(name);
  if (!program) throw CommandError(name + " is not on the coordinator's PATH");
  argv.front() = *program;
  std::stop_source give_up;
  const std::stop_callback pass_on(stop, [&] { give_up.request_stop(); });
  const std::jthread timer([&](const std::stop_token& ended) {
    if (sleep_for(kPatience, ended)) give_up.request_stop();
  });
  try {
    const Captured done = capture({.argv = argv, .variables = harmless_variables()}, input, give_up.get_token());
    if (done.status.ok()) return done.out;
    throw CommandError(done.err.empty() ? name + " " + done.status.describe() : abridged(trim(done.err), 300));
  } catch (const Stopped&) {
    if (stop.stop_requested()) throw;
    throw CommandError(fmt::format("{} gave no answer in {:g} s", name, kPatience.count()));
  }
}

bool says_where_output_goes(const Kind& kind) {
  return get_env("SBATCH_OUTPUT") || std::ranges::any_of(kind.sbatch, [](const std::string& word) {
           // sbatch takes the start of a long option for the whole.
           return word.starts_with("--out") || word.starts_with("-o") || word.starts_with("--chd") ||
                  word.starts_with("-D");
         });
}

/// A login shell has `module`. Its profile may also replace PATH, and set what is meant for the coordinator.
std::string script_opening(const Kind& kind) {
  std::string opening = "#!/bin/bash -l\nunset FLEET_TOKEN FLEET_ADMIN_TOKEN FLEET_DATABASE_URL\n";
  if (const auto path = get_env("PATH")) opening += fmt::format("export PATH={}${{PATH:+:$PATH}}\n", quote(*path));
  if (!says_where_output_goes(kind)) opening += "chmod go= /dev/stdout\n";
  return opening;
}

}  // namespace

std::optional<std::string> default_output(const Kind& kind, const std::string& agent) {
  if (says_where_output_goes(kind)) return std::nullopt;
  return fmt::format("/tmp/{}{}.out", kJobPrefix, agent);
}

std::string job_script(const Settings& settings, const Kind& kind, const std::string& invitation) {
  Strings words = kind.command;
  words.insert(words.end(), {"--ephemeral", fmt::format("--idle-exit={}", kind.idle_seconds)});
  // Otherwise the cells for the CPU would keep a GPU from being released.
  words.push_back("--device=" + kind.profile.devices.at(0).id);
  for (const std::string& label : kind.profile.labels) words.push_back("--label=" + label);
  for (std::string& word : words) word = quote(word);
  return fmt::format("{}set -e\n{}\nexport FLEET_URL={} FLEET_INVITATION={}\nexec {}\n", script_opening(kind),
                     kind.setup, quote(settings.url), quote(invitation), join(words, " "));
}

std::int64_t submit_job(const Kind& kind, const std::string& agent, const std::string& script,
                        const std::stop_token& stop) {
  Strings argv{"sbatch", "--nodes=1"};
  if (const auto output = default_output(kind, agent)) argv.push_back("--output=" + *output);
  argv.insert(argv.end(), kind.sbatch.begin(), kind.sbatch.end());
  // Its invitation can be used once.
  argv.insert(argv.end(), {"--parsable", "--no-requeue", fmt::format("--job-name={}{}", kJobPrefix, agent)});
  const std::string printed = run(argv, script, stop);
  const auto id = parse_integer(trim(printed.substr(0, printed.find(';'))));
  if (!id) throw CommandError("sbatch printed no job's id, but: " + abridged(printed, 200));
  return *id;
}

std::map<std::string, QueuedJob> list_jobs(const std::stop_token& stop) {
  std::map<std::string, QueuedJob> jobs;
  for (const std::string& line :
       split(run({"squeue", "--me", "--all", "--noheader", "--format=%A|%T|%j|%r"}, {}, stop), '\n')) {
    const Strings fields = split(line, '|');
    if (fields.size() < 3 || !fields[2].starts_with(kJobPrefix)) continue;
    jobs[fields[2].substr(kJobPrefix.size())] = {parse_integer(fields[0]).value_or(0), fields[1] == "PENDING",
                                                 fields.size() > 3 ? abridged(fields[3], 200) : ""};
  }
  return jobs;
}

void cancel_job(std::int64_t id, const std::stop_token& stop) {
  run({"scancel", std::to_string(id)}, {}, stop);
}

}  // namespace fleet::slurm
