#include "coordinator/store/wrong_results.hpp"

#include <fmt/core.h>

#include "coordinator/db/json_columns.hpp"

namespace fleet {

void record_wrong_result(Transaction& transaction, std::int64_t cell, const CellResult& result) {
  if (result.status == CellStatus::failed && result.failure && result.failure->is_lasting)
    transaction.run("wrong_results.record", {cell});
}

void recall_wrong_result(Transaction& transaction, std::int64_t cell, const Whereabouts& where, CellResult& result) {
  if (result.status != CellStatus::passed && !result.regressed) return;
  const Rows found = transaction.run("wrong_results.recall", {cell, where.arch, where.agent, result.built_with});
  if (found.empty()) return;
  const Row& row = found.front();
  auto earlier = json_column<CellResult>(row, "result");
  const auto there = json_column<Whereabouts>(row, "ran_on");
  earlier.reason += fmt::format(
      "\nthat was in run {} of the same snapshot, on {} {}. It passed this time, but a wrong result stays until the "
      "code changes",
      row.integer("run"), there.agent, there.device);
  earlier.seconds = result.seconds;
  earlier.fails_at_base = earlier.fails_at_base && row.boolean("has_same_base");
  // Only the first stands, so that it goes if its card is found at fault.
  if (earlier.failure) earlier.failure->is_lasting = false;
  result = std::move(earlier);
}

}  // namespace fleet
