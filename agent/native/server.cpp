#include "agent/native/server.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdio>

#include "agent/native/sampling.hpp"
#include "agent/runner/arena.hpp"
#include "agent/runner/channel.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

using Kind = RunnerFault::Kind;

class Server {
 public:
  Server(const Json& settings, const Fd& arena) : poisons_(settings.at("poisons")), guards_(settings.at("guards")) {
    struct stat status{};
    void* mapping = fstat(arena.get(), &status) == 0
                        ? mmap(nullptr, static_cast<std::size_t>(status.st_size), PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_NORESERVE, arena.get(), 0)
                        : MAP_FAILED;
    if (mapping == MAP_FAILED) throw_errno("cannot map shared memory");
    memory_ = {static_cast<std::byte*>(mapping), static_cast<std::size_t>(status.st_size)};
    backend_ = runtime_of(settings.at("api").get<Api>()).open(settings.at("device").get<Device>());
    check_health(*backend_);
  }

  Json answer(const Json& request) {
    const std::string action = request.at("do");
    if (action == "load") {
      const TensorView image = view_of(request.at("image"));
      backend_->load({image.data, image.bytes()}, request.at("symbol"));
      return {{"identity", Json::array()}};
    }
    Tensors inputs;
    for (const Json& input : request.at("inputs")) inputs.push_back(view_of(input));
    free_ = request.at("free");
    outputs_ = Json::array();
    StagedCall call(*backend_, request.at("launch").get<Launch>(), inputs,
                    {action == "time", poisons_, guards_ && action == "call"});
    if (action == "time") {
      const Tensors low = add_outputs(call);
      const Values samples = take_samples(call, low, add_outputs(call));
      return {{"outputs", outputs_}, {"sets", 2}, {"samples", samples}, {"timer", Timer::held_events}};
    }
    call.launch();
    if (action == "call") call.download(add_outputs(call));
    return {{"outputs", outputs_}, {"used_gpu", true}, {"misdeed", call.find_misdeed(inputs)}};
  }

 private:
  TensorView view_of(const Json& described) const {
    TensorView tensor{described.at("name"), described.at("dtype").get<DType>(), described.at("shape").get<Shape>()};
    const std::size_t offset = described.at("offset");
    if (offset > memory_.size() || tensor.bytes() > memory_.size() - offset)
      throw RunnerFault(Kind::out_of_memory, "an output is too large for this machine");
    tensor.data = memory_.data() + offset;
    return tensor;
  }

  Tensors add_outputs(const StagedCall& call) {
    Tensors added;
    for (const Output& output : call.outputs()) {
      outputs_.push_back({{"name", output.name}, {"dtype", output.dtype}, {"shape", output.shape}, {"offset", free_}});
      added.push_back(view_of(outputs_.back()));
      free_ = Arena::aligned(free_ + added.back().bytes());
    }
    return added;
  }

  bool poisons_;
  bool guards_;
  std::span<std::byte> memory_;
  std::unique_ptr<Backend> backend_;
  std::size_t free_ = 0;
  Json outputs_;
};

/// Only what a loaded kernel causes can be the code's fault. For that kind, the message goes on from "the op".
Json describe(const std::exception& error, bool has_started) {
  const auto* fault = dynamic_cast<const RunnerFault*>(&error);
  const Kind kind = has_started && fault != nullptr ? fault->kind() : Kind::machine;
  return {{"fault",
           {{"kind", kind == Kind::code ? Kind::crash : kind},
            {"message", (kind == Kind::machine ? "this machine cannot run it: " : "met an error: ") +
                            std::string(error.what())}}}};
}

}  // namespace

int serve_kernel(const Json& settings, int control_fd, int arena_fd) {
  const Fd agent(control_fd, "the agent's channel");
  const auto reply = [&](const Json& message) {
    std::fflush(nullptr);  // A kernel's printf comes through here.
    send_message(agent, message);
  };
  std::optional<Server> server;
  try {
    server.emplace(settings, Fd(arena_fd, "the shared memory"));
    reply(Json::object());
    while (true) {
      if (!is_readable(agent, -1)) continue;
      const std::optional<Json> request = receive_message(agent);
      if (!request) return 0;
      reply(server->answer(*request));
    }
  } catch (const std::exception& error) {
    reply(describe(error, server.has_value()));
    return 1;
  }
}

}  // namespace fleet
