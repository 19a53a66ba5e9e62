#include "agent/runner/native/staged_call.hpp"

#include <algorithm>
#include <random>

namespace fleet {
namespace {

constexpr std::size_t kGuardBytes = 4096;
/// The two differ, so that one that is copied to the other shows.
constexpr std::uint8_t kInputGuard = 0xFF;
constexpr std::uint8_t kOutputGuard = 0xA5;
constexpr std::size_t kMostSpacerBytes = std::size_t{64} << 20U;
/// A larger tensor covers many places as it is.
constexpr std::size_t kMostMovedBytes = std::size_t{256} << 20U;

std::size_t bytes_of(const Output& output) {
  return element_count(output.shape) * traits(output.dtype).bytes;
}

}  // namespace

StagedCall::StagedCall(Backend& backend, Launch launch, const Tensors& inputs, Care care)
    : backend_(backend), launch_(std::move(launch)), care_(care) {
  for (const TensorView& input : inputs) {
    Buffer used = buffers_[input.name] = allocate_guarded(input.bytes(), kInputGuard);
    if (input.bytes() == 0) continue;
    backend_.upload(used, input.data, input.bytes());
    if (!care.repeats) continue;
    originals_.push_back({allocate(input.bytes()), used, input.bytes()});
    backend_.copy(originals_.back().kept, used, input.bytes());
  }
  for (const Output& output : launch_.outputs) {
    if (!output.in_place) buffers_[output.name] = allocate_guarded(bytes_of(output), kOutputGuard);
  }
  if (care.repeats && backend_.flush_bytes() > 0) flush_ = allocate(backend_.flush_bytes());
  prepare_outputs();
}

StagedCall::~StagedCall() {
  try {
    for (const auto& [buffer, bytes] : sizes_) backend_.release(buffer);
  } catch (const std::exception&) {
    return;  // The device has faulted, which the call has told or the next one will.
  }
}

void StagedCall::launch() {
  if (!is_empty()) backend_.launch(launch_, buffers_);
}

double StagedCall::time_again() {
  if (is_empty()) throw RunnerFault(RunnerFault::Kind::code, "its grid is empty, so there is nothing to time");
  for (const Original& original : originals_) backend_.copy(original.used, original.kept, original.bytes);
  prepare_outputs();
  if (flush_ != nullptr) backend_.fill(flush_, 0, backend_.flush_bytes());
  return backend_.time(launch_, buffers_);
}

void StagedCall::move_tensors() {
  if (flush_ == nullptr) return;  // It is a CPU.
  release(std::exchange(spacer_, allocate(std::random_device()() % kMostSpacerBytes)));
  for (auto& [name, buffer] : buffers_) {
    if (sizes_.at(buffer) > kMostMovedBytes) continue;
    Buffer moved = allocate(sizes_.at(buffer));
    for (Original& original : originals_) {
      if (original.used == buffer) original.used = moved;
    }
    release(std::exchange(buffer, moved));
  }
}

void StagedCall::download(const Tensors& to) {
  for (const TensorView& output : to) {
    if (output.bytes() > 0) backend_.download(output.data, buffers_.at(output.name), output.bytes());
  }
}

std::vector<message::Misdeed> StagedCall::find_misdeeds(const Tensors& inputs) {
  std::vector<std::byte> held;
  const auto overruns = [&](const std::string& name, std::size_t bytes, std::uint8_t guard) {
    held.resize(bytes + kGuardBytes);
    backend_.download(held.data(), buffers_.at(name), held.size());
    return std::count(held.end() - kGuardBytes, held.end(), std::byte{guard}) < std::ptrdiff_t{kGuardBytes};
  };
  if (!care_.guards) return {};
  std::vector<message::Misdeed> misdeeds;
  for (const Output& output : launch_.outputs) {
    if (!output.in_place && overruns(output.name, bytes_of(output), kOutputGuard))
      misdeeds.push_back({FindingKind::overrun, output.name, "past the end of its output '" + output.name + "'"});
  }
  for (const TensorView& input : inputs) {
    if (overruns(input.name, input.bytes(), kInputGuard))
      misdeeds.push_back({FindingKind::overrun, input.name, "past the end of its input '" + input.name + "'"});
    if (std::ranges::count(launch_.outputs, input.name, &Output::name) == 0 &&
        !std::equal(input.data, input.data + input.bytes(), held.begin()))
      misdeeds.push_back({FindingKind::changed_input, input.name, "make it an output that is \"in_place\""});
  }
  return misdeeds;
}

Buffer StagedCall::allocate_guarded(std::size_t bytes, std::uint8_t guard) {
  Buffer buffer = allocate(bytes + (care_.guards ? kGuardBytes : 0));
  if (care_.guards) backend_.fill(buffer, guard, bytes + kGuardBytes);
  return buffer;
}

Buffer StagedCall::allocate(std::size_t bytes) {
  return sizes_.emplace(backend_.allocate(std::max<std::size_t>(bytes, 1)), bytes).first->first;
}

void StagedCall::release(Buffer buffer) {
  if (sizes_.erase(buffer) > 0) backend_.release(buffer);
}

/// What the kernel does not write must not hold an earlier call's right answer.
void StagedCall::prepare_outputs() {
  for (const Output& output : launch_.outputs) {
    if (!output.in_place && bytes_of(output) > 0 && (output.zeroed || care_.poisons))
      backend_.fill(buffers_.at(output.name), output.zeroed ? 0 : 0xFF, bytes_of(output));
  }
}

bool StagedCall::is_empty() const {
  return std::ranges::count(launch_.grid, 0U) > 0;
}

}  // namespace fleet
