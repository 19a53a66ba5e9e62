#pragma once

#include "shared/config/config.hpp"
#include "shared/config/reader.hpp"

namespace fleet {

/// An argument that is tried with each of its values.
struct Option {
  struct Value {
    /// As a Scalar holds it, and as a result's key shows it.
    std::string literal;
    std::string text;

    bool operator==(const Value& other) const { return text == other.text; }
  };

  std::string name;
  std::string alias;
  /// The default first.
  std::vector<Value> values;
  std::string where;
};

/// Gives the op each option's default, and holds its twins' aliases to its own. Call it once the op's inputs are read.
std::vector<Option> read_options(const Table& table, OpSpec& spec);

/// Call it once the op's own code is read.
void read_twins(const Table& table, OpSpec& spec);

/// The subject as it is, and then once for each value that is not a default.
std::vector<Subject> vary_options(const Table& table, const Subject& subject, const std::vector<Option>& options);

}  // namespace fleet
