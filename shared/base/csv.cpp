#include "shared/base/csv.hpp"

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "shared/base/error.hpp"

namespace fleet {

std::vector<Strings> parse_csv(std::string_view text) {
  using Table = std::vector<Strings>;
  const auto add_field = [](void* field, std::size_t size, void* rows) {
    static_cast<Table*>(rows)->back().emplace_back(static_cast<const char*>(field), size);
  };
  const auto end_row = [](int /*terminator*/, void* rows) { static_cast<Table*>(rows)->emplace_back(); };
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> freed(&parser, csv_free);
  Table rows(1);
  if (csv_parse(&parser, text.data(), text.size(), add_field, end_row, &rows) != text.size() ||
      csv_fini(&parser, add_field, end_row, &rows) != 0)
    throw InputError(fmt::format("invalid CSV: row {} has a quote that is out of place or not closed", rows.size()));
  std::erase_if(rows, [](const Strings& row) { return std::ranges::all_of(row, &std::string::empty); });
  // A spreadsheet may add empty columns too.
  while (!rows.empty() && std::ranges::all_of(rows, [](const Strings& row) { return row.back().empty(); })) {
    for (Strings& row : rows) row.pop_back();
  }
  return rows;
}

}  // namespace fleet
