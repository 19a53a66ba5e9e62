#pragma once

#include "agent/backend/backend.hpp"

namespace fleet {

/// One case's tensors on the device.
class StagedCall {
 public:
  /// With `repeats`, it keeps a copy of each input for time_again(). Without `poisons`, outputs start unwritten.
  StagedCall(Backend& backend, Launch launch, const Tensors& inputs, bool repeats, bool poisons);
  StagedCall(const StagedCall&) = delete;
  StagedCall& operator=(const StagedCall&) = delete;
  ~StagedCall();

  void launch();
  /// Puts every tensor back as it was, flushes the cache, and launches. Returns microseconds.
  double time_again();
  /// Into tensors that are shaped as outputs() says.
  void download(const Tensors& to);
  const std::vector<Output>& outputs() const { return launch_.outputs; }

 private:
  Buffer allocate(std::size_t bytes);
  void prepare_outputs();
  bool is_empty() const;

  struct Original {
    Buffer kept;
    Buffer used;
    std::size_t bytes;
  };

  Backend& backend_;
  Launch launch_;
  bool poisons_;
  Buffers buffers_;
  std::vector<Buffer> allocated_;
  std::vector<Original> originals_;
  Buffer flush_ = nullptr;
};

}  // namespace fleet
