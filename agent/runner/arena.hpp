#pragma once

#include "agent/runner/messages.hpp"
#include "agent/runner/shared_halves.hpp"
#include "shared/base/fd.hpp"
#include "shared/tensor/tensor.hpp"

namespace fleet {

/// Memory shared with one runner. The agent writes a call's inputs into the lower half, and the runner adds outputs to
/// the upper. It is sparse, so only what is touched costs anything, and sealed, so the runner cannot shrink it.
class Arena {
 public:
  /// `bytes` is the size of each half.
  explicit Arena(std::int64_t bytes);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() = default;

  /// Where the next tensor starts. The Python runner aligns its outputs alike.
  static std::size_t aligned(std::size_t offset);

  int fd() const { return file_.get(); }

  void clear_inputs() { next_input_ = 0; }
  /// Room for a tensor. Throws if there is too little.
  TensorView add_input(const std::string& name, DType dtype, const Shape& shape);
  message::Staged describe(const TensorView& input) const;

  void clear_outputs() { next_output_ = half_; }
  void rewind_outputs(std::size_t bytes) { next_output_ = half_ + bytes; }
  std::size_t next_output() const { return next_output_; }
  std::size_t output_bytes() const { return next_output_ - half_; }
  /// The tensor that a runner says it wrote. Throws InputError unless it lies where the next output should.
  TensorView adopt_output(const message::Staged& staged);

 private:
  std::size_t half_;
  Fd file_;
  SharedHalves memory_{file_.get(), half_};
  std::size_t next_input_ = 0;
  std::size_t next_output_;
};

}  // namespace fleet
