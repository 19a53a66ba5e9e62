#pragma once

#include "agent/system/machine.hpp"
#include "agent/work/shard.hpp"
#include "tests/unit/fake_runner.hpp"
#include "tests/unit/support.hpp"

namespace fleet {

inline Vector scaled(Vector values, double factor, double shift = 0) {
  for (double& value : values) value = (factor * value) + shift;
  return values;
}

inline void doubles(FakeCall& call) {
  call.outputs = {scaled(call.x, 2)};
}

inline FakeFunction faulting(RunnerFault::Kind kind, const std::string& message) {
  return [=](FakeCall& /*call*/) { throw RunnerFault(kind, message); };
}

/// An [[ops]] entry for the function of that name, on plain vectors of these sizes.
inline std::string entry_for(const std::string& name, const std::string& keys = "values = ['normal']",
                             const std::string& sizes = "[1, 5]") {
  return "[[ops]]\nname = '" + name + "'\nmodule = 'ops:" + name +
         "'\nreference = 'ops:reference'\ninputs.x = ['n']\nlayouts = ['contiguous']\ndims.n = " + sizes + '\n' + keys +
         '\n';
}

/// All of an agent from its shards down, with fake runners, on the snapshots "head" and "base".
class FakeAgent : public testing::Test, Reports {
 protected:
  static Shard shard_of(const std::string& config) {
    const Config parsed = parse_config(config, "fleet.toml");
    Shard shard{.device = "cpu", .snapshot = "head", .settings = parsed.settings, .seconds = 1e6};
    for (const Subject& subject : parsed.subjects) {
      shard.ops.push_back(subject.spec);
      shard.cells.push_back({std::ssize(shard.ops), subject.spec.name});
    }
    return shard;
  }

  static Shard compared(Shard shard) {
    shard.base = {"base", shard.settings, shard.ops};
    return shard;
  }

  /// What ends each of its cells.
  std::vector<AttemptReport> run(const Shard& shard) {
    run_shard(shard, machine_, *this, {});
    return std::exchange(endings_, {});
  }

  CellResult last_result(const Shard& shard) { return run(shard).back().result.value_or(CellResult{}); }
  CellResult last_result(const std::string& config) { return last_result(shard_of(config)); }

  FakeRunners& runners() { return runners_; }
  void define(const std::string& name, FakeFunction function) { runners_.code[name] = std::move(function); }
  void break_build(const std::string& snapshot, const std::string& output) { broken_builds_[snapshot] = output; }

 private:
  void SetUp() override { runners_.code = {{"reference", doubles}, {"double", doubles}}; }

  void send(AttemptReport report, const std::optional<Ailment>& /*ailment*/) override {
    if (report.result || !report.handed_back.empty()) endings_.push_back(std::move(report));
  }
  void send(const Ailment& ailment) override { ADD_FAILURE() << ailment.evidence; }
  void hurry() override {}
  void await_delivery(const std::stop_token& /*stop*/) override {}
  void upload(const std::string& /*token*/, std::int64_t /*attempt*/, const std::string& /*name*/,
              const std::string& /*content*/, const std::stop_token& /*stop*/) const override {}

  AgentSettings make_settings() const {
    setenv("FLEET_HOME", home_.path().c_str(), 1);
    return {.cpu_slots = 2, .sandbox = false};
  }

  std::shared_ptr<const Workspace> check_out(const std::string& snapshot) {
    if (broken_builds_.contains(snapshot))
      throw BuildFailure(CellStatus::failed, "the build exited with status 2", broken_builds_.at(snapshot));
    const std::shared_ptr<const Scope> scope = host_.trusted_scope("");
    auto& workspace = workspaces_[snapshot];
    auto environment = std::make_shared<Environment>();
    environment->python.packages = {"numpy"};
    if (!workspace)
      workspace = std::make_shared<Workspace>(scope, scope->workspaces() / snapshot, Variables{}, scope->jobs_lock(),
                                              Manifest{}, scope->jobs_lock(), environment);
    return workspace;
  }

  TempDir home_;
  Host host_{make_settings(), {{describe_cpu()}}, false, {}};
  std::map<std::string, std::shared_ptr<const Workspace>> workspaces_;
  Variables broken_builds_;
  FakeRunners runners_;
  Machine machine_{host_, runners_, Endpoint{},
                   [this](const Revision& revision, const auto& /*at*/) { return check_out(revision.snapshot); }};
  std::vector<AttemptReport> endings_;
};

}  // namespace fleet
