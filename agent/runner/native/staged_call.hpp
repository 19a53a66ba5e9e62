#pragma once

#include "agent/devices/backend.hpp"
#include "agent/runner/messages.hpp"

namespace fleet {

/// One case's tensors on the device.
class StagedCall {
 public:
  struct Care {
    /// It keeps a copy of each input, for time_again().
    bool repeats = false;
    /// Otherwise outputs start unwritten.
    bool poisons = true;
    /// A band follows each tensor, for find_misdeeds().
    bool guards = false;
  };

  StagedCall(Backend& backend, Launch launch, const Tensors& inputs, Care care);
  StagedCall(const StagedCall&) = delete;
  StagedCall& operator=(const StagedCall&) = delete;
  ~StagedCall();

  void launch();
  /// Puts every tensor back as it was, flushes the cache, and launches. Returns microseconds.
  double time_again();
  /// Gives the tensors other places, since some kernels have two speeds by where they lie. Only with `repeats`.
  void move_tensors();
  /// Into tensors that are shaped as outputs() says.
  void download(const Tensors& to);
  /// What the kernel did to its inputs, or past the end of a tensor.
  std::vector<message::Misdeed> find_misdeeds(const Tensors& inputs);
  const Launch& sizes() const { return launch_; }
  const std::vector<Output>& outputs() const { return launch_.outputs; }

 private:
  Buffer allocate(std::size_t bytes);
  void release(Buffer buffer);
  Buffer allocate_guarded(std::size_t bytes, std::uint8_t guard);
  void prepare_outputs();
  bool is_empty() const;

  struct Original {
    Buffer kept;
    Buffer used;
    std::size_t bytes;
  };

  Backend& backend_;
  Launch launch_;
  Care care_;
  Buffers buffers_;
  std::vector<Original> originals_;
  std::map<Buffer, std::size_t> sizes_;
  Buffer flush_ = nullptr;
  Buffer spacer_ = nullptr;
};

}  // namespace fleet
