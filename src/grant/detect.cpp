#include "grant/detect.hpp"

#include <unistd.h>

#include "grant/ids.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::grant {
namespace {

// Some add the job's id or their own number after a dash.
bool launched_by(const Scheduler& scheduler, const sys::Process& process) {
  return std::any_of(scheduler.launchers.begin(), scheduler.launchers.end(), [&](std::string_view name) {
    return !name.empty() && process.name.starts_with(name) &&
           (process.name == name || process.name[name.size()] == '-');
  });
}

SchedulerJob settle(std::vector<SchedulerJob> jobs, const Context& context,
                    const std::vector<sys::Process>& ancestors) {
  for (const auto& process : ancestors) {
    for (const auto& job : jobs) {
      if (launched_by(*job.scheduler, process)) return job;
    }
  }
  const auto weight = [&](const SchedulerJob& job) {
    const Evidence evidence = job.scheduler->evidence(context);
    return std::pair(evidence, evidence != Evidence::none && job.scheduler->runs_inside_others);
  };
  std::stable_sort(jobs.begin(), jobs.end(),
                   [&](const auto& left, const auto& right) { return weight(left) > weight(right); });
  if (weight(jobs[0]) != weight(jobs[1])) return jobs[0];
  throw sys::Error(format("cannot tell whether this is {} or {}: the variables of both are set",
                          jobs[0].title(), jobs[1].title()),
                   "unset those of the scheduler that the job was submitted from");
}

constexpr const char* kRemembered = "GPUDEN_GRANT";

std::string task_of(const SchedulerJob& job, const Context& context) {
  std::string task = format("{} {}", job.key(), context.host.name);
  for (const char* name : {"SLURM_STEP_ID", "SLURM_STEP_GPUS"})
    task += " " + context.variable(name).value_or("");
  return sys::fingerprint(task);
}

void recall_grant(Given& given, const std::string& task, const Context& context) {
  const std::string text = context.variable(kRemembered).value_or("");
  if (context.in_hook || !text.starts_with(task)) return;
  given.gpus =
      resolve(split_ids(text.substr(task.size())), {}, context.host, format("{}='{}'", kRemembered, text));
  given.mask_role = MaskRole::narrows;
}

void apply_queue_rules(Grant& grant, const std::string& queue, const Context& context) {
  for (const auto& rule : context.settings.queues) {
    if (rule.queue != queue) continue;
    Limit limit{.source = format("the rule for the queue '{}' in {}", queue, rule.file)};
    for (const auto& gpu : context.host.gpus) {
      const auto names_it = [&](const config::Selector& selector) { return gpu.falls_under(selector); };
      if (std::any_of(rule.gpus.begin(), rule.gpus.end(), names_it)) limit.gpus.push_back(gpu.index);
    }
    // A queue may span hosts that have none of its GPUs. A job that was promised some there is an error
    // later.
    if (rule.gpus.empty() || (limit.gpus.empty() && !grant.gpu_count)) grant.gpu_count = 0;
    grant.queue_has_gpus = !limit.gpus.empty();
    grant.limits.push_back(std::move(limit));
  }
}

}  // namespace

std::string SchedulerJob::title() const { return format("{} job {}", scheduler->title, id); }

std::string SchedulerJob::key() const {
  return format("{}-{}", scheduler->name, sys::fingerprint(format("{} {}", geteuid(), id)));
}

std::optional<SchedulerJob> detect_job(const Context& context, const std::vector<sys::Process>& ancestors) {
  std::vector<SchedulerJob> jobs;
  for (const Scheduler* scheduler : schedulers()) {
    if (auto id = scheduler->job_id(context)) jobs.push_back({scheduler, std::move(*id)});
  }
  if (jobs.empty()) return std::nullopt;
  return jobs.size() == 1 ? jobs[0] : settle(std::move(jobs), context, ancestors);
}

std::optional<sys::Environment> environment_at_job_start(host::Machine& machine,
                                                         const std::vector<sys::Process>& ancestors) {
  for (std::size_t i = 1; i < ancestors.size(); ++i) {
    const auto all = schedulers();
    if (std::none_of(all.begin(), all.end(),
                     [&](const Scheduler* each) { return launched_by(*each, ancestors[i]); }))
      continue;
    const std::string settings = machine.read(format("/proc/{}/environ", ancestors[i - 1].pid)).value_or("");
    return sys::parse_environment(sys::split(settings, '\0'));
  }
  return std::nullopt;
}

Grant read_grant(const SchedulerJob& job, const Context& context) {
  const std::string task = task_of(job, context);
  Given given = job.scheduler->read(context);
  recall_grant(given, task, context);
  Grant grant{.source = job.title(),
              .key = job.key(),
              .task = task,
              .gpu_count = given.gpu_count,
              .preferred = given.preferred,
              .mask_role = given.mask_role,
              .cpus = given.cpus > 0 ? given.cpus : std::nullopt,
              .cpus_per_task = given.cpus_per_task,
              .scratch = given.scratch};
  if (given.lacks_qstat)
    grant.notices.push_back(
        format("cannot ask which GPUs {} was given: there is no qstat here", grant.source));
  if (given.gpus) {
    grant.gpu_scope = "grant-" + grant.key;
    grant.gpu_count = static_cast<int>(given.gpus->size());
    grant.limits.push_back({*given.gpus, "the grant of " + grant.source});
  }
  // Before the job's first command, a mask that the scheduler did not set has come from the submitter's
  // shell.
  if (context.in_hook && grant.mask_role == MaskRole::perhaps_stale) grant.mask_role = MaskRole::superseded;
  if (given.queue) apply_queue_rules(grant, *given.queue, context);
  return grant;
}

void remember_grant(const Grant& grant, const host::Host& host, const Gpus& gpus,
                    sys::Environment& variables) {
  if (grant.task.empty()) return;
  std::string& text = variables[kRemembered] = grant.task;
  for (const auto index : gpus) text += " " + host.at(index).key();
}

Grant read_container_grant(const Context& context) {
  const auto marked = [&](const char* path) { return context.machine.access(path) != host::Access::absent; };
  const bool is_pod = context.variable("KUBERNETES_SERVICE_HOST").has_value();
  const bool confined = context.host.confined && (marked("/.dockerenv") || marked("/run/.containerenv"));
  if (context.host.gpus.empty() || context.host.gpus[0].integrated || (!confined && !is_pod)) return {};
  const auto devices =
      static_cast<int>(context.host.leasable(context.host.counted(context.host.main_vendor())).size());
  // Other containers are often small shared hosts, where a run should not take every GPU by default.
  if (!is_pod) return devices == 0 ? Grant{.source = "this container", .gpu_count = 0} : Grant{};
  return {.gpu_scope = "grant-pod-" + sys::fingerprint(context.host.name),
          .source = "this pod",
          .gpu_count = devices,
          .cpus = context.host.cpus.quota};
}

}  // namespace gpuden::grant
