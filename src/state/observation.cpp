#include "state/observation.hpp"

#include "diagnose/display.hpp"
#include "grant/ids.hpp"
#include "host/nvidia.hpp"
#include "host/survey.hpp"
#include "host/usage.hpp"
#include "host/vendor.hpp"
#include "ledger/find.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::state {
namespace {

// In a container or sandbox that a job has started, that job's record cannot be seen, and its keeper may not
// be.
std::optional<ledger::RunningJob> find_outer_job(const std::optional<std::string>& keepers_job,
                                                 const grant::Context& context,
                                                 const std::string& batch_key) {
  auto id = keepers_job ? keepers_job : context.variable("GPUDEN_JOB");
  if (!id) id = ledger::job_of_inherited_lease();
  if (!id) return std::nullopt;
  if (auto outer = ledger::find_running_job(*id)) return outer;

  auto outer = ledger::find_job_in_other_container(*id, all_ledger_keys(context.host));
  if (!outer) return std::nullopt;
  outer->info.batch_key = batch_key;
  outer->threads = context.count("GPUDEN_THREADS").value_or(context.host.cpus.usable());
  return outer;
}

}  // namespace

Observation observe_host(host::Machine& machine, sys::Environment environment, config::Settings settings) {
  host::Host host = host::survey(machine, environment, settings);
  return {machine, std::move(environment), std::move(settings), std::move(host)};
}

Observation observe_host(host::Machine& machine) {
  sys::Environment environment = sys::current_environment();
  config::Settings settings = config::load_settings(environment);
  return observe_host(machine, std::move(environment), std::move(settings));
}

grant::Grant grant_of_lease(const host::Host& host, const ledger::RunningJob& lease, grant::Grant around) {
  around.gpu_pool = grant::Pool::of_lease(lease.info.id);
  around.cpu_pool = lease.cpus.empty() ? lease.info.cpu_pool : around.gpu_pool;
  around.source = "the outer job " + lease.info.id;
  around.key = lease.info.batch_key;
  around.limits = {{from_ledger_keys(host, lease.gpus), "the lease of " + around.source}};
  around.gpu_count = static_cast<int>(lease.gpus.size());
  around.outer_threads = lease.threads;
  around.outer_share = lease.info.share;
  around.doubt.reset();
  return around;
}

grant::Grant find_grant(const Observation& seen) {
  const auto ancestors = sys::ancestors();
  auto job = grant::detect_job(seen.context(), ancestors);
  // A cleared environment must not escape the grant.
  const auto original = job ? std::nullopt : grant::environment_at_job_start(seen.machine, ancestors);
  const grant::Context context{seen.machine, seen.host, original ? *original : seen.environment,
                               seen.settings};
  if (original) job = grant::detect_job(context, ancestors);

  const auto keeper = ledger::job_of_nearest_keeper(ancestors);
  const auto outer = find_outer_job(keeper, context, job ? job->key() : "");
  const bool is_nested_run = outer && (!job || outer->info.batch_key == job->key());
  if (is_nested_run) return grant_of_lease(seen.host, *outer, {});

  grant::Grant grant = job ? grant::read_grant(*job, context) : grant::read_container_grant(context);
  // Without the keeper above us, the variable came along with a submission.
  const bool scheduler_runs_in_lease = outer && keeper;
  if (scheduler_runs_in_lease) {
    grant::Grant lease = grant_of_lease(seen.host, *outer, {});
    grant.limits.push_back(std::move(lease.limits[0]));
    if (!grant.names_its_gpus()) grant.gpu_pool = lease.gpu_pool;
  }
  return grant;
}

Observation within(grant::Grant grant, Observation seen) {
  seen.grant = std::move(grant);
  return seen;
}

Observation within_own_grant(Observation seen) {
  if (seen.recording && seen.recording->has_unusable_grant)
    throw sys::Error("the recorded job's grant could not be used");
  if (seen.is_this_host()) seen.grant = find_grant(seen);
  return seen;
}

Observation within_mask(Observation seen) {
  grant::Grant& grant = seen.grant;
  if (grant.gpu_count == 0) return seen;
  if (grant.names_its_gpus() || seen.context().mask()) host::find_failed_cards(seen.machine, seen.host);
  if (grant.mask_role == grant::MaskRole::superseded) return seen;
  for (const host::Vendor* vendor : host::vendors()) {
    if (!seen.host.has(vendor->name)) continue;
    const auto mask = vendor->read_mask(seen.machine, seen.host, seen.environment);
    if (!mask) continue;
    if (mask->notice) grant.notices.push_back(*mask->notice);
    const bool is_stale = grant.mask_role == grant::MaskRole::perhaps_stale && mask->gpus.empty() &&
                          vendor->name == seen.host.main_vendor() &&
                          !grant::means_no_gpus(seen.context().mask().value_or(""));
    if (is_stale) {
      grant.notices.push_back(
          format("ignoring {}: it names no GPU here, and probably came with the submission", mask->quote));
    } else {
      grant.limits.push_back({mask->gpus, mask->quote, vendor->name});
      sys::append(grant.order, mask->gpus);
    }
  }
  return seen;
}

Observation surveyed_again(Observation seen) {
  seen.host = host::survey(seen.machine, seen.environment, seen.settings);
  return seen;
}

Observation with_usage(Observation seen) {
  host::read_usage(seen.machine, seen.host, seen.host.reachable());
  return seen;
}

Observation with_watchdogs(Observation seen) {
  seen = with_usage(std::move(seen));
  for (const auto& [index, use] : diagnose::find_displays(seen.machine, seen.host, seen.environment))
    seen.host.at(index).watchdog = use.running;
  return seen;
}

Strings ledger_keys(const host::Host& host, const std::vector<host::GpuIndex>& gpus) {
  Strings keys;
  keys.reserve(gpus.size());
  for (const auto index : gpus) keys.push_back(host.at(index).key());
  return keys;
}

Strings all_ledger_keys(const host::Host& host) {
  Strings keys;
  keys.reserve(host.gpus.size());
  for (const auto& gpu : host.gpus) keys.push_back(gpu.key());
  return keys;
}

std::vector<host::GpuIndex> from_ledger_keys(const host::Host& host, const Strings& keys) {
  std::vector<host::GpuIndex> gpus;
  for (const auto& gpu : host.gpus) {
    if (sys::contains(keys, gpu.key())) gpus.push_back(gpu.index);
  }
  return gpus;
}

}  // namespace gpuden::state
