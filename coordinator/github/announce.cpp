#include "coordinator/github/announce.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/github/outbox.hpp"
#include "coordinator/github/standing.hpp"
#include "coordinator/store/run_reports.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/report/markdown_text.hpp"

namespace fleet::github {
namespace {

constexpr std::size_t kAnnotationsPerRequest = 50;
// GitHub's limits, less the bytes of an ellipsis.
constexpr std::size_t kTitleBytes = 250;
constexpr std::size_t kDescriptionBytes = 136;
constexpr std::size_t kMessageBytes = 8000;

/// A pull request and its merge group must report under one name, the required one. No other run may stand in for it.
std::string name_check(const Settings& settings, Trigger trigger) {
  const bool gates = trigger == Trigger::pull_request || trigger == Trigger::merge_group;
  return gates ? settings.check_name : fmt::format("{} ({})", settings.check_name, name_of(trigger));
}

/// GitHub keeps checks by commit, so they count for every pull request that has it as its head.
Rows find_other_pulls(Transaction& transaction, const Job& job) {
  if (job.spec.trigger != Trigger::pull_request) return {};
  Rows others = transaction.run("jobs.of_other_pulls", {job.repository.id, job.spec.commit, job.spec.scope()});
  std::erase_if(others, [](const Row& other) { return other.boolean("is_barred"); });
  return others;
}

Standing find_standing(Transaction& transaction, const Settings& settings, const Job& job) {
  Standing standing =
      standing_of(settings, job, job.run ? std::optional(load_run(transaction, *job.run, 0, 0)) : std::nullopt);
  if (!standing.is_green()) return standing;
  for (const Row& other : find_other_pulls(transaction, job)) {
    if (!other.boolean("is_green") && other.text("base_branch") != job.spec.base_branch)
      return held_back(standing, other.integer("pull"));
  }
  return standing;
}

/// Anyone can propose a commit that has its verdict already, and must not hide that verdict by doing so.
bool would_hide_a_verdict(Transaction& transaction, const Job& job) {
  return job.is_barred() && std::ranges::any_of(find_other_pulls(transaction, job), [&](const Row& other) {
           return other.text("base_branch") == job.spec.base_branch;
         });
}

Json describe(const Annotation& annotation) {
  return {{"path", annotation.location.path},
          {"start_line", annotation.location.line},
          {"end_line", annotation.location.line},
          {"annotation_level", annotation.is_error ? "failure" : "warning"},
          {"title", abridged(annotation.title, kTitleBytes)},
          {"message", abridged(annotation.message, kMessageBytes)}};
}

/// The conclusion comes last and alone, so that a refused annotation cannot take it along.
void enqueue_check(Transaction& transaction, const Settings& settings, const Job& job, const Standing& standing) {
  Json body{{"name", name_check(settings, job.spec.trigger)},
            {"head_sha", job.spec.commit},
            {"external_id", job.external_id},
            {"details_url", standing.url.empty() ? settings.public_url : standing.url},
            {"status", CheckStatus::in_progress},
            {"output", {{"title", abridged(standing.title, kTitleBytes)}, {"summary", standing.markdown}}}};
  for (std::size_t first = 0; first < standing.annotations.size(); first += kAnnotationsPerRequest) {
    Json batch = body;
    for (std::size_t i = first; i < std::min(first + kAnnotationsPerRequest, standing.annotations.size()); ++i)
      batch["output"]["annotations"].push_back(describe(standing.annotations[i]));
    enqueue(transaction, job.repository, {Write::Kind::check, dump_json(batch), job.spec.commit});
  }
  body["status"] = standing.status;
  if (standing.conclusion != Conclusion::none) body["conclusion"] = standing.conclusion;
  for (const Button& button : standing.buttons)
    body["actions"].push_back(
        {{"identifier", button.identifier}, {"label", button.label}, {"description", button.description}});
  enqueue(transaction, job.repository, {Write::Kind::check, dump_json(body), job.spec.commit});
}

void enqueue_status(Transaction& transaction, const Settings& settings, const Job& job, const Standing& standing) {
  const std::map<Conclusion, const char*> states{{Conclusion::none, "pending"},
                                                 {Conclusion::success, "success"},
                                                 {Conclusion::skipped, "success"},
                                                 {Conclusion::failure, "failure"}};
  Json body{{"context", name_check(settings, job.spec.trigger)},
            {"state", states.contains(standing.conclusion) ? states.at(standing.conclusion) : "error"},
            {"description", abridged(standing.title, kDescriptionBytes)}};
  if (!standing.url.empty()) body["target_url"] = standing.url;
  enqueue(transaction, job.repository, {Write::Kind::status, dump_json(body), job.spec.commit});
}

void enqueue_comment(Transaction& transaction, const Settings& settings, const Job& job, const Standing& standing) {
  // Named after the check, so that two fleets can serve one repository.
  std::string text =
      fmt::format("{} {} -->\n{}", kCommentMarker, sha256(settings.check_name).substr(0, 8), standing.markdown);
  if (!job.notes.refusal.empty())
    text += "The last command was not obeyed: " + code_span(job.notes.refusal, 400) + '\n';
  // People are notified of a new comment, and not of an edit, so the first one had better have news.
  const bool is_news = !job.notes.refusal.empty() ||
                       (standing.conclusion != Conclusion::none && standing.conclusion != Conclusion::skipped &&
                        standing.conclusion != Conclusion::cancelled);
  enqueue(transaction, job.repository,
          {Write::Kind::comment, dump_json({{"body", text}}), job.spec.commit, job.spec.pull, !is_news});
}

}  // namespace

void announce_job(Transaction& transaction, const Settings& settings, Job& job) {
  const Standing standing = find_standing(transaction, settings, job);
  const bool has_begun_to_fail = standing.is_failing && !std::exchange(job.notes.has_told_of_failure, true);
  if (job.announced != CheckStatus::completed &&
      (std::exchange(job.announced, standing.status) != standing.status || has_begun_to_fail) &&
      !would_hide_a_verdict(transaction, job)) {
    settings.is_app() ? enqueue_check(transaction, settings, job, standing)
                      : enqueue_status(transaction, settings, job, standing);
    if (job.spec.trigger == Trigger::pull_request && standing.status != CheckStatus::in_progress)
      enqueue_comment(transaction, settings, job, standing);
  }
  save_job(transaction, job);
}

void announce_comment(Transaction& transaction, const Settings& settings, const Job& job) {
  enqueue_comment(transaction, settings, job, find_standing(transaction, settings, job));
  save_job(transaction, job);
}

bool announce_progress(const Context& context) {
  const Rows due = context.database.run("jobs.to_announce");
  for (const Row& row : due) {
    context.database.transact([&](Transaction& transaction) {
      Job job = load_job(transaction, row.integer("id"));
      announce_job(transaction, context.settings, job);
    });
  }
  return !due.empty();
}

}  // namespace fleet::github
