#pragma once

#include "coordinator/db/database.hpp"
#include "shared/base/json.hpp"

namespace fleet {

template <typename T>
std::string json_param(const T& value) {
  return dump_json(Json(value));
}

template <typename T>
T json_column(const Row& row, std::string_view column) {
  return Json::parse(row.field(column).value_or("null")).get<T>();
}

}  // namespace fleet
