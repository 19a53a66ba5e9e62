#include "agent/cell/base.hpp"

#include <algorithm>

#include "shared/cases/benchmarks.hpp"

namespace fleet {
namespace {

const BaseCode& base_of(const Job& job) {
  if (!job.shard.base) throw std::logic_error("the run has no base");
  return *job.shard.base;
}

}  // namespace

Base::Base(const Job& job, Workspaces& workspaces) : job_(job), workspaces_(workspaces) {
  const BaseCode& base = base_of(job);
  const auto found = std::ranges::find(base.ops, job.op.name, &OpSpec::name);
  if (!base.fault.empty()) {
    obstacle_ = {BaseState::broken, "the base's config cannot be read: " + base.fault};
  } else if (found == base.ops.end() || !found->implementation) {
    obstacle_ = {BaseState::absent, "the base has no such op"};
  } else {
    op_ = &*found;
    if (digest_of_arguments(*op_) != digest_of_arguments(job.op))
      obstacle_ = {BaseState::changed, "the op takes other inputs at the base"};
  }
}

const std::optional<Base::Obstacle>& Base::prepare() {
  if (obstacle_ || code_) return obstacle_;
  const BaseCode& base = base_of(job_);
  const Shard of_base{
      .run = job_.shard.run, .snapshot = base.snapshot, .trusted = job_.shard.trusted, .settings = base.settings};
  try {
    code_.emplace(*op_, base.settings,
                  workspaces_.acquire(of_base, job_.device, job_.op.environment, job_.log, job_.stop));
  } catch (const BuildFailure& failure) {
    if (failure.status() == CellStatus::error) throw;
    obstacle_ = {BaseState::broken, std::string("at the base, ") + failure.what()};
  }
  return obstacle_;
}

Job Base::job() const {
  if (!code_) throw std::logic_error("the base is not prepared");
  return job_.with_stand_in(*code_);
}

}  // namespace fleet
