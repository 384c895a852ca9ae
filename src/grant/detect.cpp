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
  return std::ranges::any_of(scheduler.launchers, [&](std::string_view name) {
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
  std::ranges::stable_sort(jobs,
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
  given.may_not_count = false;
}

bool has_queue_rule(const Given& given, const Context& context) {
  const auto& rules = context.settings.queues;
  return std::ranges::any_of(rules, [&](const auto& rule) { return rule.queue == given.queue; });
}

// "The scheduler gave none" and "the scheduler does not count GPUs" differ. In the second case the job gets
// the GPUs that it has to itself, and otherwise competes for them. The site can overrule that, and must where
// the two cannot be told apart.
void settle_uncounted(Given& given, const Context& context) {
  using enum config::UncountedGpus;
  const bool does_not_count = !given.gpus && !given.gpu_count;
  if (!context.host.has_discrete_gpu()) given.may_not_count = false;
  if (!context.host.has_discrete_gpu() || !(does_not_count || given.may_not_count)) return;
  const auto setting = context.settings.uncounted_gpus;
  if (setting != automatic) given.may_not_count = false;
  if (setting == all) {
    given.gpus = given.to_itself.value_or(every_gpu(context.host));
    given.mask_role = MaskRole::perhaps_stale;
  } else if (setting == none && !has_queue_rule(given, context)) {
    given.gpus = Gpus{};
  } else if (does_not_count && given.to_itself) {
    given.gpus = given.to_itself;
  }
}

// A privileged container can open every GPU, so only this variable says which are its own.
std::optional<Limit> read_containers_list(const Context& context) {
  const std::string list = context.variable("NVIDIA_VISIBLE_DEVICES").value_or("all");
  const bool says_nothing = list == "all" || list == "void" || list.starts_with('/');
  if (says_nothing || context.host.confined || !context.host.has(host::kNvidiaName)) return std::nullopt;
  const std::string quote = format("NVIDIA_VISIBLE_DEVICES='{}'", list);
  Ids ids = means_no_gpus(list) ? Ids{} : split_ids(list);
  for (auto& id : ids) id.erase(0, id.find('=') + 1);  // CDI's names: nvidia.com/gpu=0
  if (sys::contains(ids, "all")) return std::nullopt;
  return Limit{resolve(ids, in_pci_order(context.host), context.host, quote), quote};
}

void apply_queue_rules(Grant& grant, const std::string& queue, const Context& context) {
  for (const auto& rule : context.settings.queues) {
    if (rule.queue != queue) continue;
    Limit limit{.source = format("the rule for the queue '{}' in {}", queue, rule.file)};
    for (const auto& gpu : context.host.gpus) {
      const auto names_it = [&](const config::Selector& selector) { return gpu.falls_under(selector); };
      if (std::ranges::any_of(rule.gpus, names_it)) limit.gpus.push_back(gpu.index);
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
    if (std::ranges::none_of(all, [&](const Scheduler* each) { return launched_by(*each, ancestors[i]); }))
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
  settle_uncounted(given, context);
  Grant grant{.source = job.title(),
              .key = job.key(),
              .task = task,
              .gpu_count = given.gpu_count,
              .preferred = given.preferred,
              .spans_hosts = given.spans_hosts,
              .mask_role = given.mask_role,
              .cpus = given.cpus > 0 ? given.cpus : std::nullopt,
              .cpus_per_task = given.cpus_per_task,
              .scratch = given.scratch};
  if (given.may_not_count && !has_queue_rule(given, context))
    grant.doubt =
        explain_hiding(job, format("gpuden cannot tell whether {} counts GPUs here", job.scheduler->title));
  if (given.gpus && given.gpus->empty() && context.host.driver_problem)
    grant.notices.push_back(context.host.driver_problem->text);
  if (given.lacks_qstat)
    grant.notices.push_back(
        format("cannot ask which GPUs {} was given: there is no qstat here", grant.source));
  if (given.among) grant.limits.push_back({*given.among, "the vnodes of " + grant.source});
  if (given.gpus) {
    grant.gpu_pool = Pool::of_grant(grant.key);
    grant.gpu_count = static_cast<int>(given.gpus->size());
    grant.limits.push_back({*given.gpus, "the grant of " + grant.source});
  }
  // Before the job's first command, a mask that the scheduler did not set has come from the submitter's
  // shell.
  if (context.in_hook && grant.mask_role == MaskRole::perhaps_stale) grant.mask_role = MaskRole::superseded;
  if (given.queue) apply_queue_rules(grant, *given.queue, context);
  const bool queue_is_for_gpus =
      has_queue_rule(given, context) ? grant.queue_has_gpus : given.is_on_queues_gpu;
  if (given.has_not_asked && queue_is_for_gpus)
    grant.notices.push_back(
        format("{} has no GPU, since it has asked for none; ask with select=1:ngpus=1", grant.source));
  return grant;
}

std::string explain_hiding(const SchedulerJob& job, std::string_view reason) {
  return format(
      R"({} names no GPU, so all are hidden: {}; an admin decides with uncounted_gpus = "all" or "none" )"
      "in /etc/gpuden.d/site.toml",
      job.title(), reason);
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
  const bool may_be_limited = context.host.confined || context.variable("NVIDIA_VISIBLE_DEVICES");
  const bool is_limited_container = may_be_limited && (marked("/.dockerenv") || marked("/run/.containerenv"));
  if (!context.host.has_discrete_gpu() || (!is_pod && !is_limited_container)) return {};

  Grant grant;
  Gpus devices = context.host.leasable(context.host.counted(context.host.main_vendor()));
  if (auto listed = read_containers_list(context)) {
    devices = listed->gpus;
    grant.limits.push_back(std::move(*listed));
  }
  // Other containers are often small shared hosts, where a run should not take every GPU by default.
  if (!is_pod && !devices.empty()) return grant;
  grant.source = is_pod ? "this pod" : "this container";
  grant.gpu_count = static_cast<int>(devices.size());
  if (is_pod) {
    grant.gpu_pool = Pool::of_grant("pod-" + sys::fingerprint(context.host.name));
    grant.cpus = context.host.cpus.quota;
  }
  return grant;
}

}  // namespace gpuden::grant
