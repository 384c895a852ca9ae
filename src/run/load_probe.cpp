#include "run/load_probe.hpp"

#include "host/usage.hpp"
#include "policy/idleness.hpp"
#include "state/status_reading.hpp"
#include "sys/error.hpp"

namespace gpuden::run {
namespace {

// A scheduler's jobs are its own to end.
bool is_under_idle_limit(const state::Observation& seen) { return seen.grant.source.empty(); }

std::optional<double> find_idle_part(const state::Observation& seen, const ledger::RunningJob& lease) {
  const auto gpus = state::from_ledger_keys(seen.host, lease.gpus);
  host::LiveMachine machine;
  host::Host host = seen.host;
  host.usage_problem.reset();
  for (auto& gpu : host.gpus) gpu.usage = {};
  host::read_usage(machine, host, gpus);
  double idle = 0;
  for (const auto index : gpus) {
    const auto load = host.at(index).usage.load_percent;
    if (!load) return std::nullopt;
    if (*load == 0) ++idle;
  }
  return idle / static_cast<double>(gpus.size());
}

policy::LoadSample take_sample(state::Observation seen, const ledger::RunningJob& lease) {
  policy::LoadSample sample{.idle_part = find_idle_part(seen, lease)};
  try {
    seen.settings = config::load_settings(seen.environment);
  } catch (const sys::Error&) {
    return sample;  // nothing is ended on settings that cannot be read
  }
  if (is_under_idle_limit(seen)) sample.limit = seen.settings.idle_limit;
  if (!sample.limit || sample.idle_part != 1) return sample;
  queue::PolicyInput input(ledger::read_contents({.detail = ledger::Detail::full}), state::site_rules(seen));
  const policy::Term term = input.term_of(lease);
  sample.is_wanted = policy::keeps_others_waiting(input.state(), term.user, term.gpus);
  return sample;
}

}  // namespace

hold::LoadProbe make_load_probe(const state::Observation& seen, const ledger::RunningJob& lease) {
  // The outer job watches the same GPUs.
  const bool is_nested = lease.info.gpu_pool.outer_job().has_value();
  if (lease.gpus.empty() || is_nested || !seen.is_this_host()) return {};
  return {.sample = [&seen, &lease] { return take_sample(seen, lease); },
          .idle_limit = is_under_idle_limit(seen) ? seen.settings.idle_limit : std::nullopt};
}

}  // namespace gpuden::run
