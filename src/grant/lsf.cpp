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

Given read(const Context& context) {
  constexpr std::string_view kMask = "CUDA_VISIBLE_DEVICES";
  std::string mask = context.mask().value_or("");
  // With `nocvd`, only the tasks' own lists are set.
  for (const auto& [name, value] : context.environment) {
    const bool of_a_task = name.starts_with(kMask) && sys::to_number<unsigned>(name.substr(kMask.size()));
    if (of_a_task && !context.mask()) mask += mask.empty() ? value : "," + value;
  }
  Given given{.gpus = resolve_mask(mask, context),
              .mask_role = MaskRole::superseded,
              .cpus = slots_here(context),
              .queue = context.variable("LSB_QUEUE")};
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
