#pragma once

#include <sys/mman.h>

#include <deque>
#include <list>
#include <set>

#include "agent/runner/runner.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {

using Vector = std::vector<double>;

/// One call of a user's function, which a test writes in C++. It may also throw RunnerFault.
struct FakeCall {
  Vector x;
  /// What earlier calls have left in the process.
  std::set<std::string>& left;
  /// They are named by their places, or "output" if there is one.
  std::vector<Vector> outputs;
  Seconds takes{0};
  std::vector<message::Misdeed> misdeeds;
  /// By so many bytes its process grows.
  std::int64_t keeps = 0;
};

using FakeFunction = std::function<void(FakeCall&)>;
/// By "snapshot:function", or for every snapshot, by the function's name.
using FakeCode = std::map<std::string, FakeFunction>;

/// Answers as the Python runner does, without a process. Its calls advance the clock by what they take.
class FakeRunner final : public Runner {
 public:
  FakeRunner(const FakeCode& code, std::string snapshot) : code_(code), snapshot_(std::move(snapshot)) {}
  ~FakeRunner() override { munmap(memory_, 2 * kArenaBytes); }

  Arena& arena() override { return arena_; }
  void send(const message::Request& request) override { requests_.push_back(request); }
  bool is_sound() const override { return is_sound_ && requests_.empty(); }
  void finish(Seconds /*patience*/, JobLog& /*log*/, const std::stop_token& /*stop*/) override {}
  void release() override { is_sound_ = false; }

  message::Reply receive(Seconds& budget, JobLog& /*log*/, const std::stop_token& /*stop*/) override {
    const message::Request request = requests_.front();
    requests_.pop_front();
    is_sound_ = false;
    message::Reply reply = message::Ready{};
    if (const auto* load = std::get_if<message::Load>(&request)) {
      const std::string& name = load->entry.function;
      function_ = code_.at(code_.contains(snapshot_ + ':' + name) ? snapshot_ + ':' + name : name);
      reply = message::Loaded{{name}};
    } else if (const auto* call = std::get_if<message::Call>(&request)) {
      reply = answer(call->given, budget);
    } else if (const auto* draw = std::get_if<message::Disturb>(&request)) {
      reply = message::Drawn{answer(draw->given, budget).left};
    }
    is_sound_ = true;
    return reply;
  }

 private:
  static constexpr std::size_t kArenaBytes = std::size_t{64} << 20U;

  TensorView view_of(const message::Staged& staged) const {
    return {staged.name, staged.dtype, staged.shape, static_cast<std::byte*>(memory_) + staged.offset};
  }

  message::Returned answer(const message::Arguments& given, Seconds& budget) {
    const TensorView input = view_of(given.inputs.at(0));
    FakeCall call{Vector(input.size()), left_};
    load(input, 0, call.x);
    function_(call);
    Clock::advance(std::min(call.takes, budget));
    budget -= call.takes;
    if (budget < Seconds(0)) throw RunnerFault(RunnerFault::Kind::timeout, "did not answer");

    held_bytes_ += call.keeps;
    message::Returned returned{.misdeeds = call.misdeeds, .held_bytes = held_bytes_};
    std::vector<message::Staged>& outputs = returned.left.outputs;
    std::size_t free = given.free;
    for (const Vector& values : call.outputs) {
      const std::string name = call.outputs.size() == 1 ? "output" : std::to_string(outputs.size());
      const TensorView output = view_of(outputs.emplace_back(name, input.dtype, Shape{std::ssize(values)}, free));
      store(values, output, 0);
      free = Arena::aligned(free + output.bytes());
    }
    return returned;
  }

  const FakeCode& code_;
  std::string snapshot_;
  Arena arena_{kArenaBytes};
  void* memory_ = mmap(nullptr, 2 * kArenaBytes, PROT_READ | PROT_WRITE, MAP_SHARED, arena_.fd(), 0);
  std::deque<message::Request> requests_;
  FakeFunction function_;
  std::set<std::string> left_;
  std::int64_t held_bytes_ = 0;
  bool is_sound_ = true;
};

/// Keeps sound runners from one cell to the next, as the real pool does.
class FakeRunners final : public Runners {
 public:
  std::unique_ptr<Runner> take(const RunnerKind& kind, const RunSettings& /*settings*/, bool fresh) override {
    const auto idle = std::ranges::find_if(idle_, [&](const auto& each) { return each.first == kind; });
    if (fresh || idle == idle_.end()) return std::make_unique<FakeRunner>(code, kind.workspace->root.filename());
    std::unique_ptr<Runner> runner = std::move(idle->second);
    idle_.erase(idle);
    return runner;
  }

  void give_back(const RunnerKind& kind, std::unique_ptr<Runner> runner) override {
    if (runner->is_sound()) idle_.emplace_front(kind, std::move(runner));
  }

  void end_idle_runners(const Device& /*gpu*/) override { ++times_cleared; }

  FakeCode code;
  int times_cleared = 0;

 private:
  std::list<std::pair<RunnerKind, std::unique_ptr<Runner>>> idle_;
};

}  // namespace fleet
