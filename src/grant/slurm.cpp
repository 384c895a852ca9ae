#include "grant/ids.hpp"
#include "grant/rank.hpp"
#include "grant/slurm_gres.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::grant {
namespace {

// The shell of `salloc` has the job's id too, but runs on the login node.
std::optional<std::string> job_id(const Context& context) {
  return context.variable("SLURMD_NODENAME") ? context.variable("SLURM_JOB_ID") : std::nullopt;
}

Evidence evidence(const Context& context) {
  const std::string cgroups = context.machine.read("/proc/self/cgroup").value_or("");
  if (cgroups.find(format("/job_{}/", job_id(context).value_or(""))) != std::string::npos)
    return Evidence::strong;
  return same_host(context.variable("SLURMD_NODENAME").value_or(""), context.host.name) ? Evidence::weak
                                                                                        : Evidence::none;
}

// Slurm's numbers are positions in the node's list of GPUs.
Gpus resolve_numbers(const Context& context, Ids ids, const std::string& quote) {
  if (auto settled = settled_by_confinement(ids, context.host)) return *settled;
  const auto files = slurm_device_files(context);
  for (auto& id : ids) {
    const auto position = sys::to_number<std::size_t>(id);
    if (!position || files.empty()) continue;
    if (*position >= files.size())
      reject_grant(quote, format("gres.conf lists only {}", sys::counted(files.size(), "GPU")));
    const auto& gpus = context.host.gpus;
    const auto gpu = std::ranges::find_if(gpus, [&](const auto& each) {
      return each.node == files[*position] || each.key() == files[*position];
    });
    if (gpu == gpus.end())
      reject_grant(quote, format("by gres.conf '{}' is {}, which is no GPU here", id, files[*position]));
    id = gpu->key();
  }
  return resolve(ids, in_runtime_order(context.host), context.host, quote);
}

// The batch and interactive steps have huge ids, or none.
bool is_srun_step(const Context& context) {
  const auto step = context.variable("SLURM_STEP_ID");
  return sys::to_number<int>(step.value_or(context.variable("SLURM_STEPID").value_or(""))) >= 0;
}

bool has_all_cpus(const Context& context, const SlurmNode& node) {
  // A step may have fewer than its job, whose count is run-length coded: "64(x2)".
  const std::string per_node = context.variable("SLURM_JOB_CPUS_PER_NODE").value_or("");
  const auto of_job = sys::to_number<int>(std::string_view(per_node).substr(0, per_node.find('(')));
  const int online = context.host.cpus.online;
  return std::max(of_job, context.count("SLURM_CPUS_ON_NODE")) >=
         std::min(node.cpus.value_or(online), online);
}

// The job's variables are the same whether Slurm gave it no GPU or knows of none.
void read_silence(const Context& context, Given& given) {
  given.gpus = Gpus{};
  const bool has_shown_counting = context.variable("SLURM_JOB_GPUS") || context.mask() == "NoDevFiles";
  if (has_shown_counting || !context.host.has_discrete_gpu() || context.host.reachable().empty()) return;
  const SlurmNode node = read_slurm_node(context);
  given.may_not_count = !node.counts_gpus.has_value();
  if (node.counts_gpus.value_or(true)) return;
  given.gpus.reset();
  given.mask_role = MaskRole::perhaps_stale;
  if (node.goes_whole || has_all_cpus(context, node)) given.to_itself = every_gpu(context.host);
}

void read_gpus(const Context& context, Given& given) {
  // A step inherits SLURM_JOB_GPUS from the batch script, even on another node or with --gres=none.
  const char* variable =
      is_srun_step(context) || context.variable("SLURM_STEP_GPUS") ? "SLURM_STEP_GPUS" : "SLURM_JOB_GPUS";
  const auto numbers = context.variable(variable);
  const std::string mask = context.mask().value_or("");
  const bool by_uuid = mask.starts_with("GPU-") || sys::has_part(mask, "MIG-");
  if (numbers && !by_uuid) {
    given.gpus = resolve_numbers(context, split_ids(*numbers), format("{}={}", variable, *numbers));
    if (context.masks_repeat(*numbers)) given.mask_role = MaskRole::superseded;
    return;
  }
  // Slurm removes the mask from a job without GPUs, so one that stands alone is the script's own.
  const bool slurms_own = by_uuid || context.host.confined || context.variable("SLURM_GPUS_ON_NODE");
  given.mask_role = MaskRole::superseded;
  if (!slurms_own || means_no_gpus(mask)) {
    read_silence(context, given);
  } else if (by_uuid || context.host.confined) {
    given.gpus = resolve_mask(mask, context);
  } else {
    given.gpus = resolve_numbers(context, split_ids(mask), format("{}='{}'", context.mask_name(), mask));
  }
}

Given read(const Context& context) {
  Given given{
      .cpus = context.count("SLURM_CPUS_ON_NODE"),
      .cpus_per_task = context.count("SLURM_CPUS_PER_TASK"),
      .scratch = context.variable("SLURM_TMPDIR"),
      .queue = context.variable("SLURM_JOB_PARTITION"),
      .spans_hosts = std::max(context.count("SLURM_JOB_NUM_NODES"), context.count("SLURM_NNODES")) > 1};
  if (const auto tasks = slurm_tasks_here(context.environment); tasks && given.cpus && !given.cpus_per_task) {
    given.cpus_per_task = std::max(1, *given.cpus / *tasks);
  }
  read_gpus(context, given);
  return given;
}

}  // namespace

const Scheduler kSlurm{"slurm", "Slurm", {"slurmstepd"}, false, job_id, evidence, read};

}  // namespace gpuden::grant
