#include "shared/plan/chosen.hpp"

#include "shared/base/names.hpp"
#include "shared/config/picking.hpp"
#include "shared/config/stages.hpp"

namespace fleet {
namespace {

Strings environment_of(const Subject& subject) {
  return {subject.spec.environment.empty() ? kDefaultEnvironment : subject.spec.environment};
}

template <typename Names>
Picker picker_over(const Config& config, const Strings& patterns, const char* kind, Names names_in) {
  Strings known;
  for (const Subject& subject : config.subjects) std::ranges::copy(names_in(subject), std::back_inserter(known));
  return {patterns, kind, known};
}

std::set<std::string> find_needed(const Config& config, std::vector<const Subject*> open) {
  std::map<std::string_view, const Subject*> by_name;
  for (const Subject& subject : config.subjects) by_name[subject.spec.name] = &subject;
  std::set<std::string> needed;
  while (!open.empty()) {
    const Subject* needy = open.back();
    open.pop_back();
    for (const auto& name : needy->needs) {
      if (needed.insert(name).second) open.push_back(by_name.at(name));
    }
  }
  return needed;
}

}  // namespace

ChosenSubjects choose_subjects(const Config& config, const Selection& selection) {
  const Picker by_name = picker_over(config, selection.ops, "op", aliases_of);
  const Picker by_tag = picker_over(config, selection.tags, "tag", [](const Subject& each) { return each.tags; });
  const Picker by_environment = picker_over(config, selection.environments, "environment", environment_of);
  const auto asks_for = [](const Strings& patterns) {
    return std::ranges::any_of(patterns, [](const std::string& each) { return !each.starts_with('!'); });
  };
  // Whoever asks for something by hand wants it, whenever it is due.
  const bool is_asked_for = selection.event == RunEvent::manual &&
                            (asks_for(selection.ops) || asks_for(selection.tags) || !selection.tests.empty());

  ChosenSubjects chosen;
  std::vector<const Subject*> picked;
  for (const Subject& subject : config.subjects) {
    if (!selection.tests.empty() && !subject.spec.is<SuiteSpec>()) continue;
    // A case belongs to one option.
    const bool has_option = subject.spec.name.starts_with(subject.spec.family + '[');
    const Strings names = selection.only_case.empty() || !has_option ? aliases_of(subject) : Strings{subject.spec.name};
    if (!by_name.picks(names) || !by_tag.picks(subject.tags) || !by_environment.picks(environment_of(subject)))
      continue;
    const bool is_due = subject.when.empty() || is_asked_for || std::ranges::count(subject.when, selection.event) > 0;
    is_due ? picked.push_back(&subject) : chosen.not_due.push_back(subject.spec.name);
  }
  chosen.needed = find_needed(config, picked);
  std::erase_if(chosen.not_due, [&](const std::string& name) { return chosen.needed.contains(name); });
  for (const Subject& subject : config.subjects) {
    if (chosen.needed.contains(subject.spec.name) || std::ranges::binary_search(picked, &subject))
      chosen.subjects.push_back(&subject);
  }
  return chosen;
}

std::string describe_not_due(const ChosenSubjects& chosen, const Selection& selection) {
  return "'when' leaves out " + some_of(chosen.not_due) + ", since the event is '" + name_of(selection.event) + "'";
}

BenchmarkChoice benchmarks_for(const Selection& selection) {
  return selection.tests.empty() ? selection.benchmarks : BenchmarkChoice{.skip = true};
}

}  // namespace fleet
