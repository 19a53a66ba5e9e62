#pragma once

#include "shared/spec/checks.hpp"
#include "shared/tensor/store.hpp"

namespace fleet {

/// Moves the entries of the unordered outputs to the places of the `expected` ones that they match: by their integers,
/// and what is left of them, by rank. It returns those outputs' names, and moves nothing if their forms differ. Throws
/// InputError if the expected ones are no lists of one length.
Strings put_in_order(const Checks& checks, Tensors& outputs, const Tensors& expected, TensorStore& room);

}  // namespace fleet
