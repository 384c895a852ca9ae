#include "run/exports.hpp"

#include "ledger/contents.hpp"
#include "plan/plan.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace gpuden::run {
namespace {

state::Observation within_reservations(state::Observation seen) {
  grant::Grant& grant = seen.grant;
  if (!grant.source.empty()) return seen;
  Strings keys;
  for (const auto& reservation : ledger::own_reservations()) {
    sys::append(keys, reservation.gpus);
    grant.gpu_pool = grant::Pool::of_lease(reservation.info.id);
  }
  if (keys.empty()) return seen;
  grant.source = "your reservation";
  grant.limits.push_back({state::from_ledger_keys(seen.host, keys), grant.source});
  grant.gpu_count = static_cast<int>(keys.size());
  return seen;
}

void check_needs_no_lease(const state::Observation& seen) {
  if (seen.grant.names_its_gpus() || !seen.host.has_discrete_gpu()) return;
  const std::string consequence = ", so they must be leased, and `env` holds no lease";
  if (seen.grant.source.empty()) {
    throw sys::Error("no job here has been granted GPUs" + consequence,
                     "use `gpuden reserve` first, or start the program with `gpuden run`");
  }
  throw sys::Error(seen.grant.source + " does not name its GPUs" + consequence,
                   "start the program with: gpuden run -- COMMAND");
}

}  // namespace

Exports export_grant(const state::Observation& seen, const plan::Workload& workload,
                     plan::ThreadChoice threads) {
  check_needs_no_lease(seen);
  const grant::Grant& grant = seen.grant;
  const plan::Request request{.fence = config::FenceMode::off, .threads = threads, .workload = workload};
  plan::Need need = plan::determine_need(request, seen.host, grant, seen.settings);
  need.candidates.resize(need.gpu_count);
  plan::Plan plan = plan::make_plan(request, {.gpus = need.candidates, .leaves_masks = need.leaves_masks},
                                    seen.host, grant, seen.environment);

  Strings notices = grant.notices;
  if (grant.doubt) notices.push_back(*grant.doubt);
  if (plan.masks.notice) notices.push_back(*plan.masks.notice);
  plan.variables.merge(plan.masks.variables);
  grant::remember_grant(grant, seen.host, need.candidates, plan.variables);
  if (grant.scratch && !sys::lookup_filled(seen.environment, "TMPDIR"))
    plan.variables["TMPDIR"] = *grant.scratch;
  return {plan.variables, plan.unset_beside(plan.variables), notices};
}

Exports export_own_grant(state::Observation host, plan::ThreadChoice threads) {
  host = state::within_own_grant(std::move(host));
  const auto lease = ledger::find_lease_of_ancestor();
  if (lease) host.grant = state::grant_of_lease(host.host, *lease, host.grant);
  const state::Observation seen = state::within_mask(within_reservations(std::move(host)));
  Exports exports = export_grant(seen, {}, threads);
  if (lease) exports.variables["GPUDEN_JOB"] = lease->info.id;
  exports.notices.insert(exports.notices.begin(), seen.settings.warnings.begin(),
                         seen.settings.warnings.end());
  return exports;
}

}  // namespace gpuden::run
