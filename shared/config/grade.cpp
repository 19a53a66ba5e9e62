#include "shared/config/grade.hpp"

#include "shared/config/reader.hpp"

namespace fleet {

void require_subject(const std::string& subject) {
  require_name("a subject", subject);
  const std::size_t colon = subject.find(':');
  const Strings path = colon == std::string::npos ? Strings{} : split(subject.substr(colon + 1), '.');
  if (colon == 0 || path.empty() || !std::ranges::all_of(path, is_identifier))
    throw InputError("the subject '" + subject + "' must be MODULE:FUNCTION, such as kernels.norm:layer_norm");
}

GradeSpec read_grade(const Node* node) {
  const Table table(node, "[grade]", {"scope", "subjects", "thorough", "timeout", "fail_on"});
  GradeSpec grade;
  table.read("scope", grade.scope, [](const Node& scope) { return as_enum<GradeScope>(scope, "scope"); });
  table.read("subjects", grade.subjects, [](const Node& list) {
    return as_set(list, [](const Node& item) {
      std::string subject = as_string(item);
      located(item, [&] { require_subject(subject); });
      return subject;
    });
  });
  table.read("thorough", grade.thorough, as_boolean);
  table.read("timeout", grade.timeout, as_seconds);
  table.read("fail_on", grade.fail_on, [](const Node& list) {
    return as_set(list, [](const Node& item) { return as_enum<Spoil>(item, "spoil"); });
  });
  return grade;
}

}  // namespace fleet
