#include "grant/ids.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::grant {
namespace {

std::optional<std::string> job_id(const Context& context) {
  const auto job = context.variable("LSB_JOBID");
  const auto element = context.count("LSB_JOBINDEX");
  return job && element ? format("{}_{}", *job, *element) : job;
}

// "hostA 2 hostB 4"
std::optional<int> slots_here(const Context& context) {
  const std::string hosts = context.variable("LSB_MCPU_HOSTS").value_or("");
  const auto words = sys::words(hosts);
  int slots = 0;
  for (std::size_t i = 0; i + 1 < words.size(); i += 2) {
    if (same_host(words[i], context.host.name))
      slots += sys::to_number<std::uint16_t>(words[i + 1]).value_or(0);
  }
  return slots > 0 ? std::optional(slots) : std::nullopt;
}

Evidence evidence(const Context& context) {
  const std::string cgroups = context.machine.read("/proc/self/cgroup").value_or("");
  if (cgroups.find(format("/job.{}.", context.variable("LSB_JOBID").value_or(""))) != std::string::npos)
    return Evidence::strong;
  return slots_here(context) ? Evidence::weak : Evidence::none;
}

// With `mps=yes` LSF gives the mask to the job's MPS daemon instead, and CUDA shows a client what that has.
std::optional<Gpus> read_mps_grant(const Context& context) {
  const host::Host& host = context.host;
  if (const auto original = context.variable("CUDA_VISIBLE_DEVICES_ORIG")) {
    const Ids ids = means_no_gpus(*original) ? Ids{} : split_ids(*original);
    return resolve(ids, in_runtime_order(host), host, format("CUDA_VISIBLE_DEVICES_ORIG='{}'", *original));
  }
  const auto pipes = context.variable("CUDA_MPS_PIPE_DIRECTORY");
  if (!pipes) return std::nullopt;
  if (host.confined) return every_gpu(host);
  if (!host.mps) return std::nullopt;
  const std::string shown = context.machine.ask(host::Probe::cuda_order, "").value_or("");
  const Gpus gpus = resolve(split_ids(shown), {}, host, "of the MPS daemon");
  // A daemon with every GPU may be the site's, which says nothing about this job.
  const bool is_jobs_own = pipes->find(context.variable("LSB_JOBID").value_or("")) != std::string::npos;
  if (gpus.empty() || (gpus == every_gpu(host) && !is_jobs_own)) return std::nullopt;
  return gpus;
}

std::optional<Gpus> read_gpus(const Context& context) {
  constexpr std::string_view kMask = "CUDA_VISIBLE_DEVICES";
  if (const auto mask = context.mask()) return resolve_mask(*mask, context);
  // With `nocvd`, only the tasks' own lists are set.
  Strings lists;
  for (const auto& [name, value] : context.environment) {
    if (name.starts_with(kMask) && sys::to_number<unsigned>(name.substr(kMask.size())))
      lists.push_back(value);
  }
  return lists.empty() ? read_mps_grant(context) : resolve_mask(sys::join(lists, ","), context);
}

Given read(const Context& context) {
  const auto gpus = read_gpus(context);
  Given given{.gpus = gpus.value_or(Gpus{}),
              .mask_role = MaskRole::superseded,
              .cpus = slots_here(context),
              .queue = context.variable("LSB_QUEUE"),
              .may_not_count = !gpus && !context.host.confined,
              .spans_hosts = sys::words(context.variable("LSB_MCPU_HOSTS").value_or("")).size() > 2};
  if (!given.cpus) given.cpus = context.count("LSB_DJOB_NUMPROC");
  const auto base =
      context.variable("LSB_JOB_TMPDIR").value_or(context.variable("LSF_TMPDIR").value_or("/tmp"));
  const std::string scratch = format("{}/{}.tmpdir", base, job_id(context).value_or(""));
  if (context.machine.access(scratch) == host::Access::granted) given.scratch = scratch;
  return given;
}

}  // namespace

const Scheduler kLsf{"lsf", "LSF", {"sbatchd", "res"}, false, job_id, evidence, read};

}  // namespace gpuden::grant
