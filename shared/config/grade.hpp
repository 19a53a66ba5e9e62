#pragma once

#include "shared/config/document.hpp"
#include "shared/spec/grade_spec.hpp"

namespace fleet {

/// `node` is [grade], or null.
GradeSpec read_grade(const Node* node);

/// Throws InputError unless it has the form "module:function".
void require_subject(const std::string& subject);

}  // namespace fleet
