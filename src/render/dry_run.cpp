#include "render/dry_run.hpp"

#include "plan/choose.hpp"
#include "render/json.hpp"
#include "render/phrases.hpp"
#include "render/table.hpp"
#include "sys/format.hpp"
#include "sys/ranges.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

std::string describe_choice(const host::Host& host, const std::vector<host::GpuIndex>& gpus) {
  constexpr std::array kLinks{"NVLink or XGMI", "a PCIe switch", "a host bridge", "a NUMA node",
                              "the system bus"};
  if (gpus.size() < 2) return "chosen";
  plan::Link worst = plan::Link::nvlink;
  for (const auto left : gpus) {
    for (const auto right : gpus) {
      if (left < right) worst = std::max(worst, plan::link_between(host, host.at(left), host.at(right)));
    }
  }
  return format("chosen, joined by {}", kLinks.at(static_cast<std::size_t>(worst)));
}

std::string verdict_on(const host::Gpu& gpu, const run::DryRun& run) {
  const auto& [host, job] = run.standing;
  const auto& chosen = run.plan.allotment.gpus;
  if (run.starts_now && sys::contains(chosen, gpu.index)) return describe_choice(run.host, chosen);
  if (run.ruled_out.contains(gpu.index)) return run.ruled_out.at(gpu.index);
  if (!sys::contains(job.wanted().among, gpu.index)) return describe_gpu(host, host.at(gpu.index));
  return describe_gpu_for(job, host, host.at(gpu.index));
}

}  // namespace

std::string dry_run_text(const run::DryRun& run) {
  const plan::Plan& plan = run.plan;
  std::string text =
      run.starts_now ? "The job would start now" : "The job would wait. On an idle host it would start";
  text += format(", with {}.\n\n", name_gpus(plan.allotment.gpus));
  const auto& [host, job] = run.standing;
  if (!run.starts_now)
    text += format("Place:    {}: it {}\n\n", job.place.value_or(0), describe_prospect(job, host));
  if (!run.grants_source.empty()) text += format("Inside:   {}\n\n", sys::printable(run.grants_source));

  std::vector<Row> rows;
  for (const auto& gpu : run.host.gpus)
    rows.push_back({{std::to_string(config::number(gpu.index)), gpu.short_name(), verdict_on(gpu, run)}});
  if (!rows.empty()) text += render_table({{"GPU", 3, true}, {"MODEL", 20}, {"VERDICT"}}, rows) + "\n";

  text += format("Fence:    {}: {}\n", run.is_fenced ? "yes" : "no", run.fence_reason);
  text += format("CPUs:     {}\n",
                 plan.allotment.cpus.empty() ? "not pinned" : sys::format_ranges(plan.allotment.cpus));
  text += format("Threads:  {}: {}\n", plan.budget.threads, plan.budget.reason);
  for (const auto& notice : plan.notices) text += format("Note:     {}\n", sys::printable(notice));
  text += "\nVariables:\n";
  for (const auto& [name, value] : run.variables) text += format("  {}={}\n", name, sys::printable(value));
  for (const auto& name : plan.unset_beside(run.variables)) text += format("  {} is unset\n", name);
  return text;
}

std::string dry_run_json(const run::DryRun& run) {
  const plan::Plan& plan = run.plan;
  Strings verdicts;
  for (const auto& gpu : run.host.gpus) verdicts.push_back(verdict_on(gpu, run));
  Json document{
      {"schema", kSchema},
      {"starts_now", run.starts_now},
      {"gpus", plan.allotment.gpus},
      {"cpus", plan.allotment.cpus},
      {"threads", plan.budget.threads},
      {"fence", run.is_fenced},
      {"environment", run.variables},
      {"unset", plan.unset_beside(run.variables)},
      {"reasons", {{"gpus", verdicts}, {"threads", plan.budget.reason}, {"fence", run.fence_reason}}},
      {"notices", plan.notices}};
  const Json waiter = run.starts_now ? JobStatus{} : run.standing.job;
  for (const char* key : {"place", "waits_for", "starts_within_seconds"}) document[key] = waiter[key];
  return to_text(document);
}

}  // namespace gpuden::render
