#include "shared/config/stages.hpp"

#include <fmt/core.h>

#include <set>

#include "shared/config/environments.hpp"
#include "shared/config/picking.hpp"

namespace fleet {
namespace {

/// Where what it needs runs in its own environment too, it needs only that.
Strings pick_needs(const Subject& needy, const std::vector<Subject>& subjects, const Strings& known) {
  const Picker picker(needy.needs, "op or suite", known);
  std::vector<const OpSpec*> picked;
  std::set<std::string> alike;
  for (const Subject& other : subjects) {
    const bool is_own = other.spec.family == needy.spec.family && !contains(needy.needs, other.spec.family);
    if (is_own || !picker.picks(aliases_of(other))) continue;
    picked.push_back(&other.spec);
    if (other.spec.environment == needy.spec.environment) alike.insert(other.spec.family);
  }
  Strings names;
  for (const OpSpec* other : picked) {
    if (other->environment == needy.spec.environment || !alike.contains(other->family)) names.push_back(other->name);
  }
  return names;
}

void refuse_circles(const std::vector<Subject>& subjects) {
  std::map<std::string, const Subject*> open;
  for (const Subject& subject : subjects) open[subject.spec.name] = &subject;
  const auto is_open = [&](const std::string& name) { return open.contains(name); };
  while (std::erase_if(open, [&](const auto& entry) { return std::ranges::none_of(entry.second->needs, is_open); }) >
         0) {
  }
  if (open.empty()) return;
  Strings way{open.begin()->first};
  while (std::ranges::count(way, way.back()) < 2)
    way.push_back(*std::ranges::find_if(open.at(way.back())->needs, is_open));
  way.erase(way.begin(), std::ranges::find(way, way.back()));
  throw ConfigError(open.at(way.front())->where, "'needs' goes in a circle: " + abridged(join(way, " needs "), 400));
}

}  // namespace

Strings stage_keys() {
  return {"environment", "needs", "tags", "when", "optional", "secrets"};
}

void read_stage_keys(const Table& table, Subject& subject) {
  const auto as_names = [](const Node& list) { return as_set(list, as_name); };
  table.read("needs", subject.needs, as_names);
  table.read("tags", subject.tags, as_names);
  table.read("when", subject.when, [](const Node& list) {
    if (as_items(list).empty()) list.fail("'when' is empty, so it would never run; leave it out to run always");
    return as_set(list, [](const Node& item) { return as_enum<RunEvent>(item, "event"); });
  });
  table.read("optional", subject.spec.optional, as_boolean);
  table.read("secrets", subject.spec.secrets, as_secret_names);
}

void resolve_needs(std::vector<Subject>& subjects) {
  if (std::ranges::all_of(subjects, [](const Subject& each) { return each.needs.empty(); })) return;
  Strings known;
  for (const Subject& subject : subjects) std::ranges::copy(aliases_of(subject), std::back_inserter(known));
  for (Subject& subject : subjects) {
    try {
      if (!subject.needs.empty()) subject.needs = pick_needs(subject, subjects, known);
    } catch (const InputError& error) {
      throw ConfigError(subject.where, std::string("in 'needs': ") + error.what());
    }
  }
  refuse_circles(subjects);
  std::set<std::string> needed;
  for (const Subject& subject : subjects) needed.insert(subject.needs.begin(), subject.needs.end());
  for (Subject& subject : subjects) {
    if (auto* suite = std::get_if<SuiteSpec>(&subject.spec.body)) suite->is_needed = needed.contains(subject.spec.name);
  }
}

Strings aliases_of(const Subject& subject) {
  const OpSpec& spec = subject.spec;
  const std::string ending = '@' + spec.environment;
  if (spec.name == spec.family || !spec.name.ends_with(ending)) return {spec.name, spec.family};
  return {spec.name, spec.family, spec.name.substr(0, spec.name.size() - ending.size()), spec.family + ending};
}

}  // namespace fleet
