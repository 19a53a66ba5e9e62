#include "agent/trial/dtype_notes.hpp"

#include <fmt/core.h>

#include "shared/base/names.hpp"
#include "shared/judge/quantised.hpp"
#include "shared/judge/reading.hpp"

namespace fleet {

void note_dtypes(const Cell& cell, const Callee& op, const Tensors& inputs, const Tensors& outputs, Strings& notes) {
  for (const TensorView& input : inputs) {
    if (op.carrier(input.dtype) == input.dtype) continue;
    append_unique(notes, fmt::format("numpy has no {}, so the op got those values in float32", name_of(input.dtype)));
  }
  for (const TensorView& output : outputs) {
    if (!is_floating(output.dtype) || output.dtype == op.carrier(cell.dtype) ||
        !is_result(cell.op.checks, output.name) || promised_dtype(cell.op.checks, output.name) ||
        is_quantised(cell.op.checks, output.name))
      continue;
    append_unique(notes, fmt::format("the op returned {}; set output_dtype if that is meant", name_of(output.dtype)));
  }
}

void note_wire_dtype(const Cell& cell, Culprit culprit, Strings& notes) {
  const Reference& reference = cell.op.reference;
  if (is_under_test(culprit)) {
    if (cell.op.is<Script>() && !traits(cell.dtype).in_numpy)
      notes.push_back(fmt::format("the script is sent {} as it is; if it cannot decode that, narrow the op's dtypes",
                                  name_of(cell.dtype)));
  } else if (reference.entry.kind == EntryPoint::Kind::script && reference.dtype == DType::float64) {
    notes.emplace_back("a reference script is sent float64; if it decodes only float32, set reference_dtype");
  }
}

}  // namespace fleet
