#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <list>

#include "shared/config/config.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// The message of the InputError that `action` throws.
inline std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(nothing was refused)";
}

/// A config whose one op, "a", has these further keys.
inline std::string with_op(const std::string& keys = "", const std::string& before = "") {
  return before + "\n[[ops]]\nname = 'a'\nmodule = 'ops:a'\nreference = 'refs:a'\n" + keys + "\n";
}

inline OpSpec op_with(const std::string& keys) {
  return parse_config(with_op(keys), "fleet.toml").subjects.at(0).spec;
}

/// Owns the memory of the tensors that a test makes.
class TensorMaker {
 public:
  TensorView make(DType dtype, const Shape& shape) {
    TensorView tensor{"output", dtype, shape};
    tensor.data = memory_.emplace_back(tensor.bytes() + 1).data();
    return tensor;
  }

  TensorView of(DType dtype, const std::vector<double>& values, const std::string& name = "output") {
    TensorView tensor = make(dtype, {std::ssize(values)});
    tensor.name = name;
    store(values, tensor, 0);
    return tensor;
  }

 private:
  std::list<std::vector<std::byte>> memory_;
};

inline std::vector<double> values_of(const TensorView& tensor) {
  std::vector<double> values(tensor.size());
  load(tensor, 0, values);
  return values;
}

}  // namespace fleet
