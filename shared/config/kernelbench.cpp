#include "shared/config/kernelbench.hpp"

#include <fmt/core.h>

#include "shared/config/values.hpp"

namespace fleet {
namespace {

/// How many values a variation has for the task's random tensors to draw from.
constexpr const char* kPoolSize = "262144";

EntryPoint as_source_file(const Node& node, const Strings& extensions) {
  const std::string path = as_relative_path(node, as_string(node));
  if (!contains(extensions, fs::path(path).extension().string()))
    node.fail(fmt::format("'{}' must be a {} file, not '{}'", node.key, join(extensions, " or "), path));
  return {EntryPoint::Kind::file, path};
}

}  // namespace

void read_kernelbench_task(const Table& op, OpSpec& spec) {
  for (const auto& key : split("module op_script reference twins frameworks reference_framework reference_device "
                               "make_inputs input_names inputs init options huge subset",
                               ' ')) {
    if (const Node* node = op.find(key)) node->fail(fmt::format("an op with a 'task' takes no '{}'", key));
  }
  spec.reference = {as_source_file(op.require("task"), {".py"}), Framework::pytorch, DType::float64, true};
  spec.reference.entry.function = "Model";
  if (const Node* solution = op.find("solution")) spec.body = Callable{as_source_file(*solution, {".py", ".cu"})};

  CaseSpace& space = spec.space;
  space.is_task = true;
  space.inputs = {{"first", {kPoolSize}}, {"second", {kPoolSize}}};
  using enum ValueKind;
  // Without the Model's steps, a sound formula that cancels near 0 could not be told from a fault on tiny values.
  if (!space.values) space.values = {centred, shifted, clustered, negative, opposite, wide, large, ties, zeros};
  if (!space.layouts) space.layouts = {Layout::reused, Layout::side_stream};
  std::erase_if(*space.layouts, [](Layout each) { return each != Layout::reused && each != Layout::side_stream; });
  if (!space.cases && op.find("dims") == nullptr) space.cases = 2;
}

}  // namespace fleet
