#include "run/load_probe.hpp"

#include "host/usage.hpp"
#include "policy/idleness.hpp"
#include "state/sharers.hpp"
#include "state/status_reading.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"

namespace gpuden::run {
namespace {

// A scheduler's jobs are its own to end.
bool is_under_idle_limit(const state::Observation& seen) { return seen.grant.source.empty(); }

void note_load(policy::LoadSample& sample, const host::Host& host, const std::vector<host::GpuIndex>& gpus) {
  double idle = 0;
  double percent = 0;
  for (const auto index : gpus) {
    const auto load = host.at(index).usage.load_percent;
    if (!load) return;
    if (*load == 0) ++idle;
    percent += *load;
  }
  sample.idle_part = idle / static_cast<double>(gpus.size());
  sample.load = percent / 100 / static_cast<double>(gpus.size());
}

// Whatever works on a GPU that is the job's alone counts as the job's, since it may be in a container.
void note_memory(policy::LoadSample& sample, const host::Host& host,
                 const std::vector<host::GpuIndex>& gpus) {
  std::bitset<64> in_use;
  std::optional<config::Bytes> most = 0;
  for (std::size_t position = 0; position < std::min(gpus.size(), in_use.size()); ++position) {
    const host::Usage& usage = host.at(gpus[position]).usage;
    if (!usage.computing || host.hides_processes) return;
    in_use[position] = !usage.computing->empty() || usage.load_percent > 0;
    config::Bytes sum = 0;
    for (const host::GpuProcess& process : *usage.computing) {
      sum += process.memory.value_or(0);
      if (!process.memory) most.reset();
    }
    if (most) most = std::max(*most, sum);
  }
  sample.gpus_in_use = in_use;
  sample.gpu_memory = most;
}

void note_share(policy::LoadSample& sample, const state::Observation& seen, const ledger::RunningJob& lease,
                host::GpuIndex gpu) {
  sample.load.reset();
  ledger::Contents contents =
      ledger::read_contents({.pool = seen.grant.gpu_pool, .detail = ledger::Detail::for_queue});
  contents.waiters.clear();
  const state::HostStatus host = state::make_host_status(seen, contents);
  const auto own = std::ranges::find(host.jobs, lease.info.id, &state::JobStatus::id);
  if (own == host.jobs.end()) return;
  sample.gpu_memory = own->memory_used_bytes;
  const auto capacity = host.at(gpu).memory_total_bytes;
  sample.crowds_out = capacity && policy::crowds_out({lease.info.share.value_or(0), own->memory_used_bytes},
                                                     state::list_sharers(host, gpu), *capacity);
}

// Of the keeper's other descendants. Pages that several of them have count once.
std::optional<config::Bytes> measure_host_memory() {
  std::optional<config::Bytes> sum;
  for (const sys::Process& process : sys::descendants(getppid())) {
    if (process.pid == getpid()) continue;
    const std::string text = sys::read_file(sys::process_folder(process.pid) + "/smaps_rollup").value_or("");
    for (const auto line : sys::lines_in(text)) {
      const auto words = sys::words(line);
      if (words.size() == 3 && words[0] == "Pss:")
        sum = sum.value_or(0) + 1024 * sys::to_number<config::Bytes>(words[1]).value_or(0);
    }
  }
  return sum;
}

policy::LoadSample measure(const state::Observation& before, const ledger::RunningJob& lease) {
  const auto gpus = state::from_ledger_keys(before.host, lease.gpus);
  host::LiveMachine machine;
  state::Observation seen{machine, before.environment, before.settings, before.host, before.grant};
  seen.host.usage_problem.reset();
  for (auto& gpu : seen.host.gpus) gpu.usage = {};
  host::read_usage(machine, seen.host, gpus);

  policy::LoadSample sample{.host_memory = measure_host_memory()};
  note_load(sample, seen.host, gpus);
  if (lease.info.share) {
    note_share(sample, seen, lease, gpus.at(0));
  } else {
    note_memory(sample, seen.host, gpus);
  }
  return sample;
}

policy::LoadSample take_sample(state::Observation seen, const ledger::RunningJob& lease) {
  policy::LoadSample sample = measure(seen, lease);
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
