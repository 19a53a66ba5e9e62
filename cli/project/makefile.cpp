#include "cli/project/makefile.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

namespace fleet {
namespace {

constexpr int kDeepestVariable = 6;
constexpr std::size_t kLongestRecipeLine = 1U << 16U;
constexpr std::size_t kMostRulesFollowed = 200;

/// Of the reference that `text` begins with, after its dollar.
std::size_t length_of_reference(std::string_view text) {
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    depth += int{text[i] == '(' || text[i] == '{'} - int{text[i] == ')' || text[i] == '}'};
    if (depth <= 0) return i + 1;
  }
  return text.size();
}

}  // namespace

Makefile::Makefile(std::string text) {
  boost::replace_all(text, "\\\n", " ");
  Strings current;
  int conditions = 0;
  for (const auto& line : split(text, '\n')) {
    if (line.starts_with('\t') && !current.empty()) {
      for (const auto& target : current) rules_[target].recipe.push_back(line);
      continue;
    }
    const std::string code(trim(line.substr(0, line.find('#'))));
    const std::string first = code.substr(0, code.find_first_of(" \t("));
    includes_others_ |= first == "include";
    if (contains({"", "ifeq", "ifneq", "ifdef", "ifndef", "else", "endif"}, first)) {
      conditions += int{first.starts_with("if")} - int{first == "endif"};
    } else {
      current = read_assignment(code, conditions > 0) ? Strings{} : read_rule(code);
    }
  }
}

bool Makefile::read_assignment(std::string_view line, bool is_conditional) {
  const std::size_t sign = line.find('=');
  if (sign == std::string_view::npos) return false;
  const std::string_view left = line.substr(0, line.substr(0, sign).find_last_not_of(":?+!") + 1);
  const Strings words = split(trim(left), ' ');
  if (words.empty() || left.find(':') != std::string_view::npos) return false;
  const std::string& name = words.back();
  if (words.front() == "export") exported_.push_back(name);
  const char kind = line[sign - 1];
  std::string value(trim(line.substr(sign + 1)));
  if (kind == '?' && values_.contains(name)) return true;
  if (kind == ':') value = expand(value);
  if (kind == '+') value = values_[name] + ' ' + value;
  values_[name] = is_conditional || kind == '!' ? std::string(1, kUnknownText) : value;
  return true;
}

Strings Makefile::read_rule(const std::string& line) {
  const std::size_t colon = line.find(':');
  if (colon == std::string::npos) return {};
  const std::size_t end = std::min(line.find(';', colon), line.size());
  Strings targets = split(expand(line.substr(0, colon)), ' ');
  for (const auto& target : targets) {
    if (!rules_.contains(target)) targets_.push_back(target);
    Rule& rule = rules_[target];
    if (line.find('=', colon) < end) {
      rule.assignments.push_back(line.substr(colon + 1));
      continue;
    }
    std::ranges::copy(split(expand(line.substr(colon + 1, end - colon - 1)), ' '),
                      std::back_inserter(rule.prerequisites));
    if (end < line.size()) rule.recipe.push_back(line.substr(end + 1));
  }
  return targets;
}

std::string Makefile::value_of(const std::string& name, int depth) const {
  if (values_.contains(name) && depth < kDeepestVariable) return expand(values_.at(name), depth + 1);
  // One that is not set is empty, as $(ARGS) is. The rest are functions, or may be set elsewhere.
  return is_identifier(name) && !includes_others_ && !values_.contains(name) ? "" : std::string(1, kUnknownText);
}

std::string Makefile::expand(std::string_view text, int depth) const {
  std::string result;
  for (std::size_t at = 0; (at = text.find('$')) != std::string_view::npos;) {
    result += text.substr(0, at);
    const std::string_view reference = text.substr(at + 1, length_of_reference(text.substr(at + 1)));
    text.remove_prefix(at + 1 + reference.size());
    const std::string name(reference.size() > 2 ? reference.substr(1, reference.size() - 2) : reference);
    result += reference == "$" ? "$" : value_of(name, depth);
    if (result.size() > kLongestRecipeLine) return {kUnknownText};
  }
  return result.append(text);
}

void Makefile::collect(const std::string& target, std::set<std::string>& seen, ShellCommands& commands) const {
  if (!rules_.contains(target) || seen.size() > kMostRulesFollowed || !seen.insert(target).second) return;
  const Rule& rule = rules_.at(target);
  if (!rule.assignments.empty()) {
    Makefile own = *this;
    for (const auto& line : rule.assignments) own.read_assignment(line, false);
    own.rules_[target].assignments.clear();
    seen.erase(target);
    own.collect(target, seen, commands);
    return;
  }
  for (const auto& prerequisite : rule.prerequisites) collect(prerequisite, seen, commands);
  ShellCommand start;
  for (const auto& name : exported_) start.variables[name] = value_of(name, 0);
  for (const auto& line : rule.recipe) {
    std::string script = expand(line);
    script.erase(0, script.find_first_not_of(" \t@-+"));
    for (const ShellCommand& command : read_shell_script(script, start)) {
      commands.push_back(command);
      const Strings made = targets_made_by(command);
      commands.back().is_followed =
          !made.empty() && std::ranges::all_of(made, [&](const std::string& inner) { return rules_.contains(inner); });
      for (const auto& inner : made) collect(inner, seen, commands);
    }
  }
}

ShellCommands Makefile::commands(const std::string& target) const {
  std::set<std::string> seen;
  ShellCommands all;
  collect(target, seen, all);
  return all;
}

Strings targets_made_by(const ShellCommand& command) {
  const Strings& words = command.words;
  if (words.front() != "make" || !command.folder.empty() || contains(words, "-C") || contains(words, "-f")) return {};
  return {words.begin() + 1, words.end()};
}

}  // namespace fleet
