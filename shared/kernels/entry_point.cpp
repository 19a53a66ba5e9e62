#include "shared/kernels/entry_point.hpp"

#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>

#include "shared/cases/case.hpp"
#include "shared/cases/launch.hpp"

namespace fleet {
namespace {

/// "ns::softmax<float>" for "void ns::softmax<float>(float*)".
std::string readable_name(const std::string& symbol) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  const std::unique_ptr<char, decltype(&free)> readable(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr, free);
  std::string name = readable ? readable.get() : symbol;
  for (std::size_t at = 0; (at = name.find(kAnonymous)) != std::string::npos;) name.erase(at, kAnonymous.size());
  if (name.starts_with("void ")) name.erase(0, 5);
  int depth = 0;
  const auto end =
      std::ranges::find_if(name, [&](char c) { return (depth += int{c == '<'} - int{c == '>'}) == 0 && c == '('; });
  return {name.begin(), end};
}

bool answers_to(const std::string& symbol, std::string wanted) {
  std::string name = readable_name(symbol);
  for (std::string* text : {&name, &wanted}) std::erase(*text, ' ');
  if (wanted.find('<') == std::string::npos) name = name.substr(0, name.find('<'));
  return symbol == wanted || name == wanted || name.ends_with("::" + wanted);
}

/// Empty if the argument suits the parameter.
std::string find_misfit(const Parameter& parameter, const Argument& argument, const std::string& text) {
  using Kind = Parameter::Kind;
  if (parameter.bytes != 0 && parameter.bytes != argument.bytes())
    return fmt::format("takes {} bytes, but the argument '{}' has {}", parameter.bytes, text, argument.bytes());
  Kind given = argument.is_real ? Kind::real : Kind::integer;
  if (!argument.tensor.empty()) given = Kind::address;
  if (parameter.kind == Kind::unknown || parameter.kind == given) return {};
  const std::map<Kind, const char*> names{
      {Kind::address, "a tensor"}, {Kind::integer, "an integer"}, {Kind::real, "a float"}};
  return fmt::format("takes {}, but the argument '{}' is {}", names.at(parameter.kind), text, names.at(given));
}

}  // namespace

std::vector<CompiledFunction> choose_functions(const OpSpec& op, const KernelSpec& kernel,
                                               std::vector<CompiledFunction> all) {
  if (all.empty())
    throw BuildFailure(CellStatus::failed, "the source holds no kernel; a template must be instantiated");
  const std::string& wanted = kernel.entry.empty() ? op.family : kernel.entry;
  Strings names;
  std::vector<CompiledFunction> named;
  for (const CompiledFunction& function : all) {
    names.push_back(readable_name(function.symbol));
    if (answers_to(function.symbol, wanted)) named.push_back(function);
  }
  if (named.empty() && kernel.entry.empty() && (!kernel.can_launch() || all.size() == 1)) return all;
  if (named.empty()) throw BuildFailure(CellStatus::failed, unknown_name("entry point", wanted, names));
  if (named.size() > 1 && kernel.can_launch()) {
    throw BuildFailure(CellStatus::failed,
                       fmt::format("{} kernels are called '{}'; give one as 'entry', such as '{}' or its symbol {}",
                                   named.size(), wanted, readable_name(named.front().symbol), named.front().symbol));
  }
  return named;
}

void check_arguments(const OpSpec& op, DType dtype, const std::vector<Parameter>& parameters, bool adds_local) {
  const std::vector<Argument> arguments = resolve_launch(op, dtype, generate_cases(op).back().dims).arguments;
  if (parameters.size() != arguments.size() + (adds_local ? 1 : 0)) {
    throw BuildFailure(CellStatus::failed,
                       fmt::format("the kernel takes {}, but 'args' has {}{}", count_of(parameters.size(), "parameter"),
                                   arguments.size(), adds_local ? ", and 'shared_memory' adds one" : ""));
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (const std::string misfit = find_misfit(parameters[i], arguments[i], op.as<KernelSpec>()->arguments[i].text);
        !misfit.empty())
      throw BuildFailure(CellStatus::failed, fmt::format("the kernel's parameter {} {}", i + 1, misfit));
  }
}

}  // namespace fleet
