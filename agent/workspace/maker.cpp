#include "agent/workspace/maker.hpp"

#include <fmt/core.h>

#include "agent/workspace/recipe.hpp"
#include "shared/kernels/build_obstacles.hpp"
#include "shared/protocol/build_failure.hpp"

namespace fleet {
namespace {

/// The cell is tried again at once, and a registry needs a moment.
constexpr Seconds kPauseAfterOutage{2};

/// How this machine reaches registries. Only what makes an environment gets them, since they may hold a password.
Variables ways_to_registries(const EnvironmentSpec& spec, const Variables& of_agent) {
  Variables known = current_variables();
  for (const auto& [name, value] : of_agent) known[name] = value;
  const bool has_own_index = spec.variables.contains("PIP_INDEX_URL") || spec.variables.contains("UV_DEFAULT_INDEX") ||
                             spec.variables.contains("UV_INDEX_URL");
  Strings names = split("HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy", ' ');
  if (spec.image.empty())
    std::ranges::copy(split("SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE PIP_CERT", ' '), std::back_inserter(names));
  if (!has_own_index)
    std::ranges::copy(split("PIP_INDEX_URL PIP_TRUSTED_HOST UV_DEFAULT_INDEX", ' '), std::back_inserter(names));
  Variables ways;
  for (const auto& name : names) {
    if (known.contains(name) && !spec.variables.contains(name)) ways[name] = known[name];
  }
  // uv does not read pip's.
  Variables all = spec.variables;
  all.insert(ways.begin(), ways.end());
  if (all.contains("PIP_INDEX_URL") && !all.contains("UV_DEFAULT_INDEX") && !all.contains("UV_INDEX_URL"))
    ways["UV_DEFAULT_INDEX"] = all["PIP_INDEX_URL"];
  return ways;
}

}  // namespace

Maker::Maker(Host& host, std::shared_ptr<const Scope> scope, const Revision& revision, JobLog& log,
             std::stop_token stop)
    : host_(host),
      scope_(std::move(scope)),
      name_(revision.environment),
      spec_(revision.declared_environment.value_or(EnvironmentSpec{})),
      log_(log),
      stop_(std::move(stop)),
      deadline_(after(Seconds(spec_.timeout))) {
  if (!scope_->trusted()) return;
  variables_ = ways_to_registries(spec_, host.settings().environments.at(kDefaultEnvironment).variables);
  for (const auto& name : spec_.secrets) {
    if (revision.secrets.contains(name)) variables_[name] = revision.secrets.at(name);
  }
}

void Maker::remark(const std::string& text) const {
  log_.remark(fmt::format("environment '{}': {}", name_, text));
}

std::string Maker::run(const std::shared_ptr<const Environment>& environment, const Strings& argv,
                       const fs::path& directory) const {
  std::string outage;
  const auto watch = [&](const std::string& line) {
    if (tells_of_outage(line)) outage = abridged(trim(line), 300);
    return Sign::none;
  };
  // Only there does pip say why it found no versions.
  const fs::path pip_log = environment->folder / ".pip.log";
  const Variables usual{{"UV_COMPILE_BYTECODE", "1"},
                        {"UV_LINK_MODE", "copy"},
                        {"UV_PYTHON_INSTALL_DIR", environment->folder / ".python"},
                        {"PIP_LOG", pip_log},
                        {"NO_COLOR", "1"}};
  const UserCommand command{argv, usual, directory, deadline_ - Clock::now(), "", watch};
  const CommandEnd end = run_user_command(
      host_, {.scope = scope_, .environment = environment, .secrets = variables_, .makes_environment = true}, command,
      log_, stop_);
  for (const auto& line : split(read_file_within(environment->folder, pip_log).value_or(""), '\n')) {
    if (line.find("Could not fetch URL") != std::string::npos) watch(line);
  }
  fs::remove(pip_log);
  if (end.ok()) return end.output.text();

  const auto fail = [&](CellStatus status, const std::string& cause) {
    return BuildFailure(status, fmt::format("the environment '{}' {}", name_, cause), end.output.text());
  };
  if (end.lacks_program())
    throw fail(CellStatus::error, "needs a program that is not installed: " + end.output.last_line());
  if (!outage.empty() && !scope_->trusted())
    throw fail(CellStatus::not_tested, "is not the base's, and an untrusted run has no network to make it with");
  if (!outage.empty() && !sleep_for(kPauseAfterOutage, stop_)) throw Stopped();
  if (!outage.empty()) throw fail(CellStatus::error, "could not reach a registry: " + outage);
  if (end.has_timed_out)
    throw fail(CellStatus::timed_out, fmt::format("took longer than its timeout = {:g} s", spec_.timeout));
  if (end.status && end.breach.empty()) refuse_obstructed_build(*end.status, end.output.text());
  throw fail(CellStatus::failed, "could not be made: a step " + end.describe() +
                                     ". It sees only the files that it lists in 'files' or names, and never installs "
                                     "the project itself, as '-e .' would");
}

Interpreter Maker::find_python(const std::shared_ptr<const Environment>& environment) const {
  Strings argv = probe_arguments();
  argv.insert(argv.begin(), "python3");
  JobLog unheard([](std::int64_t /*offset*/, const std::string& /*text*/) {});
  const CommandEnd end = run_user_command(host_, {scope_, environment}, {argv, {}, "/", Seconds(60)}, unheard, stop_);
  return end.ok() ? read_probe(end.output.text()) : Interpreter{};
}

}  // namespace fleet
