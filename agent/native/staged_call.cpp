#include "agent/native/staged_call.hpp"

#include <algorithm>

namespace fleet {
namespace {

std::size_t bytes_of(const Output& output) {
  return element_count(output.shape) * traits(output.dtype).bytes;
}

}  // namespace

StagedCall::StagedCall(Backend& backend, Launch launch, const Tensors& inputs, bool repeats, bool poisons)
    : backend_(backend), launch_(std::move(launch)), poisons_(poisons) {
  for (const TensorView& input : inputs) {
    Buffer used = buffers_[input.name] = allocate(input.bytes());
    if (input.bytes() == 0) continue;
    backend_.upload(used, input.data, input.bytes());
    if (!repeats) continue;
    originals_.push_back({allocate(input.bytes()), used, input.bytes()});
    backend_.copy(originals_.back().kept, used, input.bytes());
  }
  for (const Output& output : launch_.outputs) {
    if (!output.in_place) buffers_[output.name] = allocate(bytes_of(output));
  }
  if (repeats && backend_.cache_bytes() > 0) flush_ = allocate(2 * backend_.cache_bytes());
  prepare_outputs();
}

StagedCall::~StagedCall() {
  try {
    for (Buffer buffer : allocated_) backend_.release(buffer);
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
  if (flush_ != nullptr) backend_.fill(flush_, 0, 2 * backend_.cache_bytes());
  return backend_.time(launch_, buffers_);
}

void StagedCall::download(const Tensors& to) {
  for (const TensorView& output : to) {
    if (output.bytes() > 0) backend_.download(output.data, buffers_.at(output.name), output.bytes());
  }
}

Buffer StagedCall::allocate(std::size_t bytes) {
  return allocated_.emplace_back(backend_.allocate(std::max<std::size_t>(bytes, 1)));
}

/// What the kernel does not write must not hold an earlier call's right answer.
void StagedCall::prepare_outputs() {
  for (const Output& output : launch_.outputs) {
    if (!output.in_place && bytes_of(output) > 0 && (output.zeroed || poisons_))
      backend_.fill(buffers_.at(output.name), output.zeroed ? 0 : 0xFF, bytes_of(output));
  }
}

bool StagedCall::is_empty() const {
  return std::ranges::count(launch_.grid, 0U) > 0;
}

}  // namespace fleet
