#include "coordinator/store/second_opinions.hpp"

#include <fmt/core.h>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/quarantines.hpp"
#include "coordinator/store/roster.hpp"

namespace fleet {
namespace {

std::string name_card(const Whereabouts& where) {
  return where.agent + " " + where.device;
}

struct Model {
  std::size_t cards = 0;
  std::size_t quarantined = 0;

  /// Where most cards of a model fail, the cause is more likely something that they have in common.
  bool can_lose_another() const { return 2 * (quarantined + 1) <= cards; }
};

Model count_model(Transaction& transaction, const std::string& pool, const Whereabouts& like) {
  const auto is_alike = [&](const auto& card) { return card.product == like.product && card.driver == like.driver; };
  Model model;
  // A quarantine outlives an ephemeral agent.
  for (const Quarantine& quarantine : load_quarantines(transaction))
    model.quarantined += quarantine.pool == pool && is_alike(quarantine.card) ? 1 : 0;
  model.cards = model.quarantined;
  const auto roster = load_roster(transaction);
  for (const AgentStatus& agent : roster->pool(pool)) {
    for (const Device& device : agent.profile.devices)
      model.cards += !agent.profile.on_demand && is_alike(device) && !is_quarantined(agent, device.id) ? 1 : 0;
  }
  return model;
}

bool open_dispute(Transaction& transaction, LockedRun& run, const OpenAttempt& attempt, const CellResult& result) {
  // A stranger's code could fail on one card on purpose.
  if (!could_be_the_card(result) || !run.trusted() || attempt.only_times || attempt.where.product.empty()) return false;
  const Dispute dispute{attempt.id, attempt.where, result};
  auto demand = json_column<Demand>(transaction.run("cells.demand", {attempt.cell}).at(0), "demand");
  if (demand.requirements.gpus > 1) return false;  // It would not say which card is at fault.
  demand.witness = dispute.next_witness();
  if (load_roster(transaction)->candidates(run.pool(), demand)->empty()) return false;
  run.compare(attempt, result.status, dispute);
  return true;
}

void count_strike(Transaction& transaction, const LockedRun& run, const OpenAttempt& attempt, const Model& model) {
  const Whereabouts& where = attempt.where;
  const std::string like = dump_json({{"product", where.product}, {"driver", where.driver}});
  transaction.run("disputes.strike", {attempt.whole, json_param(where)});
  const Row strikes = transaction.run("disputes.count_strikes", {run.pool(), like, where.agent, where.device}).at(0);
  const double share =
      transaction.run("disputes.share_of_work", {run.pool(), like, where.agent, where.device}).at(0).real("share");
  if (!model.can_lose_another() ||
      !are_too_many_strikes(strikes.count("own"), strikes.count("all_cards"), share, model.cards))
    return;
  throw Conviction(where.device,
                   fmt::format("in a day it had {} of the {} failures of its model that no other card shared, and did "
                               "{:.0f}% of their work; the last was in run {}",
                               strikes.count("own"), strikes.count("all_cards"), 100 * share, run.id()));
}

}  // namespace

bool weigh_result(Transaction& transaction, LockedRun& run, const OpenAttempt& attempt, CellResult& result) {
  if (!attempt.dispute) return open_dispute(transaction, run, attempt, result);
  Dispute dispute = *attempt.dispute;
  const Ruling ruling = advance(dispute, result, attempt.where);
  const Model model = count_model(transaction, run.pool(), dispute.where);
  std::string note = "no other card could say whether it shares this failure";
  // A failure that blocks is not to be hidden by one that is excused.
  if (ruling == Ruling::shared && run.excuses(dispute.failure) && !run.excuses(result)) return false;
  if (ruling == Ruling::goes_on) {
    run.compare(attempt, result.status, dispute);
    return true;
  }
  if (ruling == Ruling::shared) {
    note = fmt::format("it failed on {} too", name_card(attempt.where));
  } else if (ruling == Ruling::did_not_recur) {
    count_strike(transaction, run, attempt, model);
    note = fmt::format("it fails only now and then: it passed on {}, and then on this card", join(dispute.peers));
  } else if (ruling == Ruling::card_is_at_fault) {
    const bool is_flaky =
        !transaction.run("disputes.struck_elsewhere", {attempt.whole, dispute.where.agent, dispute.where.device})
             .empty();
    note = fmt::format("it failed {} times on this card, and passed each time in between on {}", dispute.rounds + 1,
                       join(dispute.peers));
    if (!is_flaky && model.can_lose_another()) {
      throw Conviction(attempt.where.device, fmt::format("cell {} of run {}: {}", attempt.whole, run.id(), note));
    }
  }
  run.uphold(attempt, result.status, note);
  return true;
}

}  // namespace fleet
