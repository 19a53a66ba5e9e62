#pragma once

#include "agent/trial/blame.hpp"
#include "agent/trial/callee.hpp"

namespace fleet {

// What a reader should know of the dtypes in which the code was called.

void note_dtypes(const Cell& cell, const Callee& op, const Tensors& inputs, const Tensors& outputs, Strings& notes);

/// After an exception. Many gpuemu scripts decode only the dtypes that they were written for.
void note_wire_dtype(const Cell& cell, Culprit culprit, Strings& notes);

}  // namespace fleet
