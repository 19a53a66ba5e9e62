#pragma once

#include "agent/stages/build/workshop.hpp"

namespace fleet {

/// Compiles the Triton kernels that the wanted units of a cell asked for in earlier runs, if their sources have
/// changed. It holds nothing of the device. `variables` are those that the cell's code will get. Throws only Stopped.
void compile_ahead(const Cell& cell, Variables variables, const Workshop& workshop,
                   const std::function<bool(const std::string& unit)>& is_wanted);

/// The same for the PyTorch extension of a task's solution. What goes wrong there happens again in the runner.
void build_solution_ahead(const Cell& cell, const Workshop& workshop);

/// For later runs.
std::vector<CompileRecipe> recipes_of(const Usage& usage, const Manifest& manifest);

}  // namespace fleet
