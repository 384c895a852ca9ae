#include "cli/allotter.hpp"

#include "host/cpus.hpp"
#include "host/survey.hpp"
#include "host/vendor.hpp"
#include "plan/choose.hpp"

namespace gpuden::cli {

Allotter::Allotter(Situation& situation, const plan::Request& request, ledger::Record identity)
    : situation_(situation), request_(request), identity_(std::move(identity)) {
  host::Host& host = situation.host;
  if (request.min_memory) host::read_usage(situation.machine, host, host.reachable());
  need_ = plan::determine_need(request, host, situation.grant, situation.settings);
  if (need_.gpu_count > 1) host::read_bridges(situation.machine, host);
  if (need_.cpu_count > 0) host::read_cores(situation.machine, host.cpus);
  identity_.gpu_scope = situation.grant.gpu_scope;
  identity_.batch_key = situation.grant.key;
  identity_.cpu_scope = situation.grant.cpu_scope;
}

ledger::Record Allotter::waiting() const {
  ledger::Record record = identity_;
  record.gpus = ledger_keys(situation_.host, need_.candidates);
  record.gpu_count = need_.gpu_count;
  record.cpu_count = need_.cpu_count;
  if (need_.cpu_count > 0) record.cpus = situation_.host.cpus.allowed;
  return record;
}

ledger::Pick Allotter::pick(const ledger::Offer& offer) {
  host::Host& host = situation_.host;
  const auto free = from_ledger_keys(host, offer.gpus);
  if (free == refused_ && refusal_ends_ && !sys::passed(refusal_ends_)) return {.look_again = true};
  const bool has_a_choice = !need_.accepts_busy || need_.gpu_count < std::ssize(free);
  if (has_a_choice) host::read_usage(situation_.machine, host, free);
  // NVML may have found a GPU broken.
  need_ = plan::determine_need(request_, host, situation_.grant, situation_.settings);
  const auto gpus = plan::choose_gpus(need_, host, free);
  if (!gpus || std::ssize(offer.cpus) < need_.cpu_count) {
    if (std::none_of(free.begin(), free.end(), [&](auto index) { return host.at(index).in_use(); }))
      return {};
    refused_ = free;
    refusal_ends_ = sys::Clock::now() + ledger::kOutsideUsePeriod;
    return {.look_again = true};
  }
  if (need_.cpu_count > 0) host::read_near_cpus(situation_.machine, host, *gpus);
  const plan::Allotment allotment{*gpus, plan::choose_cpus(need_.cpu_count, host, *gpus, offer.cpus)};
  plan_ = plan::make_plan(request_, allotment, host, situation_.grant, situation_.environment);

  ledger::Record& record = running_ = identity_;
  record.running = true;
  record.since = sys::Clock::now();
  record.gpus = ledger_keys(host, allotment.gpus);
  record.cpus = allotment.cpus;
  record.threads = plan_.budget.threads;
  return {.running = record};
}

}  // namespace gpuden::cli
