#include "coordinator/github/job.hpp"

#include <fmt/core.h>

#include "coordinator/db/json_columns.hpp"
#include "shared/base/digest.hpp"

namespace fleet::github {

FLEET_DEFINE_JSON(JobSpec);

std::string JobSpec::scope() const {
  if (trigger == Trigger::pull_request) return fmt::format("pull_request {}", pull);
  return fmt::format("{} {}", name_of(trigger), trigger == Trigger::merge_group ? commit : branch);
}

Job load_job(Transaction& transaction, std::int64_t id) {
  const Row row = transaction.run("jobs.load", {id}).at(0);
  return {.id = id,
          .repository = json_column<Repository>(row, "facts"),
          .external_id = row.text("external_id"),
          .spec = json_column<JobSpec>(row, "spec"),
          .run = json_column<std::optional<std::int64_t>>(row, "run"),
          .ending = json_column<std::optional<Ending>>(row, "ending"),
          .notes = json_column<JobNotes>(row, "notes"),
          .superseded = row.boolean("superseded"),
          .attempts = row.count("attempts"),
          .announced = row.named<CheckStatus>("announced")};
}

std::optional<Job> find_latest_job(Transaction& transaction, const Repository& repository, const JobSpec& like) {
  const Rows rows = transaction.run("jobs.latest", {repository.id, like.scope()});
  return rows.empty() ? std::nullopt : std::optional(load_job(transaction, rows.front().integer("id")));
}

void insert_job(Transaction& transaction, Job& job) {
  job.external_id = random_hex(16);
  job.id = transaction
               .run("jobs.add", {job.repository.id, job.spec.scope(), job.external_id, json_param(job.spec), job.run,
                                 json_param(job.ending), json_param(job.notes)})
               .front()
               .integer("id");
}

void save_job(Transaction& transaction, const Job& job) {
  transaction.run("jobs.save",
                  {job.id, job.run, json_param(job.ending), json_param(job.notes), job.superseded, job.announced});
}

}  // namespace fleet::github
