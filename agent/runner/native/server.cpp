#include "agent/runner/native/server.hpp"

#include <unistd.h>

#include <cstdio>

#include "agent/runner/arena.hpp"
#include "agent/runner/channel.hpp"
#include "agent/runner/native/sampling.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

using Kind = RunnerFault::Kind;

class Server {
 public:
  Server(const message::Start& start, Fd arena)
      : poisons_(start.poisons), guards_(start.guards), arena_(std::move(arena)) {
    if (!start.api || !start.device) throw InputError("the runner is told of no device");
    backend_ = runtime_of(*start.api).open(*start.device);
    check_health(*backend_);
  }

  message::Reply operator()(const message::LoadKernel& request) {
    const TensorView image = view_of(request.image);
    backend_->load({image.data, image.bytes()}, request.symbol);
    symbol_ = request.symbol;
    return message::Loaded{};
  }

  message::Reply operator()(const message::Call& request) {
    StagedCall call = stage(request.given, {.poisons = poisons_, .guards = guards_});
    call.launch();
    call.download(add_outputs(call));
    return message::Returned{left_, true, call.find_misdeeds(inputs_)};
  }

  message::Reply operator()(const message::Rehearse& request) {
    stage(request.given, {.poisons = poisons_}).launch();
    return message::Rehearsed{};
  }

  message::Reply operator()(const message::Time& request) {
    timed_.reset();
    timed_ = std::make_unique<TimedLaunch>(*this, request);
    return message::Sampled{{Timer::held_events}};
  }

  message::Reply operator()(const message::TakeTurn& request) {
    backend_->choose_stream(request.method.rotates ? std::optional(request.number) : std::nullopt);
    return message::Sampled{{Timer::held_events, request.method.rotates}, timed().sampling.take_turn(request)};
  }

  message::Reply operator()(const message::EndTiming& /*request*/) {
    const Launch& launch = timed().call.sizes();
    const KernelTime kernel{symbol_,
                            1,
                            timed().sampling.median(),
                            {launch.grid.begin(), launch.grid.end()},
                            {launch.block.begin(), launch.block.end()}};
    timed_.reset();
    return message::Timed{.left = left_, .sets = 2, .kernels = {kernel}};
  }

  template <typename Other>
  message::Reply operator()(const Other& /*request*/) {
    throw InputError(std::string("a kernel's runner takes no request to ") + Other::kTag);
  }

 private:
  struct TimedLaunch {
    TimedLaunch(Server& server, const message::Time& request)
        : call(server.stage(request.given, {.repeats = true, .poisons = server.poisons_})),
          sampling{call, server.add_outputs(call), server.add_outputs(call), request.keeps_last} {}

    StagedCall call;
    KernelSampling sampling;
  };

  TimedLaunch& timed() {
    if (!timed_) throw InputError("nothing is being timed");
    return *timed_;
  }

  StagedCall stage(const message::Arguments& given, StagedCall::Care care) {
    if (!given.launch) throw InputError("the request has no launch");
    inputs_.clear();
    for (const message::Staged& input : given.inputs) inputs_.push_back(view_of(input));
    free_ = given.free;
    left_ = {};
    return {*backend_, *given.launch, inputs_, care};
  }

  TensorView view_of(const message::Staged& staged) {
    TensorView tensor{staged.name, staged.dtype, staged.shape};
    if (staged.offset > size_ || tensor.bytes() > size_ - staged.offset)
      throw RunnerFault(Kind::out_of_memory, "an output is too large for this machine");
    tensor.data = memory_.address_of(staged.offset, tensor.bytes());
    return tensor;
  }

  Tensors add_outputs(const StagedCall& call) {
    Tensors added;
    for (const Output& output : call.outputs()) {
      added.push_back(view_of(left_.outputs.emplace_back(output.name, output.dtype, output.shape, free_)));
      free_ = Arena::aligned(free_ + added.back().bytes());
    }
    return added;
  }

  bool poisons_;
  bool guards_;
  Fd arena_;
  std::size_t size_ = static_cast<std::size_t>(lseek(arena_.get(), 0, SEEK_END));
  SharedHalves memory_{arena_.get(), size_ / 2};
  std::unique_ptr<Backend> backend_;
  std::size_t free_ = 0;
  Tensors inputs_;
  message::Left left_;
  std::string symbol_;
  std::unique_ptr<TimedLaunch> timed_;
};

/// Only what a loaded kernel causes can be the code's fault. For that kind, the message goes on from "the op".
message::Faulted describe(const std::exception& error, bool has_started) {
  const auto* fault = dynamic_cast<const RunnerFault*>(&error);
  const Kind kind = has_started && fault != nullptr ? fault->kind() : Kind::machine;
  if (kind == Kind::machine || kind == Kind::occupied)
    return {Kind::machine, std::string("this machine cannot run it: ") + error.what()};
  return {kind == Kind::code ? Kind::crash : kind, std::string("met an error: ") + error.what()};
}

}  // namespace

int serve_kernel(const message::Start& start, int control_fd, int arena_fd) {
  const Fd agent(control_fd, "the agent's channel");
  const auto reply = [&](const message::Reply& message) {
    std::fflush(nullptr);  // A kernel's printf comes through here.
    send_message(agent, message);
  };
  std::optional<Server> server;
  try {
    server.emplace(start, Fd(arena_fd, "the shared memory"));
    reply(message::Ready{});
    while (true) {
      if (!is_readable(agent, -1)) continue;
      const std::optional<Json> request = receive_message(agent);
      if (!request) return 0;
      reply(std::visit(*server, request->get<message::Request>()));
    }
  } catch (const std::exception& error) {
    reply(describe(error, server.has_value()));
    return 1;
  }
}

}  // namespace fleet
