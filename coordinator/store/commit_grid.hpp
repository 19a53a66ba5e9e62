#pragma once

#include "coordinator/db/database.hpp"

namespace fleet {

struct GridChoice {
  std::string project;
  std::optional<std::string> repository;
  std::string branch;
  std::int64_t commits = 0;
};

/// Each op's verdict at a branch's latest commits, and since when it is red, as `grid` in views.schema.json.
std::string write_grid(Transaction& transaction, const GridChoice& choice);

}  // namespace fleet
