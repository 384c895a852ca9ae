#include "plan/plan.hpp"

#include "plan/share_variables.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::plan {
namespace {

void add_fence(Plan& plan, const Request& request, const host::Host& host) {
  const auto& gpus = plan.allotment.gpus;
  if (request.guard_opens_all) {
    plan.unfenced_because =
        "the guard leaves every GPU open to this job, since you are among the video_users";
    plan.notices.push_back("only masks: " + plan.unfenced_because);
    return;
  }
  if (request.is_confined_by_guard) {
    const auto video = request.workload.needs.find(Freedom::to_code_video);
    if (video != request.workload.needs.end() && !gpus.empty()) {
      plan.notices.push_back(format("the guard closes the other GPUs, but {}; if it fails, {}",
                                    describe_need(video->first, video->second), kWayPastGuard));
    }
    if (!plan.allotment.leaves_masks)
      plan.masks = make_masks(host, gpus, request.uuids, nodes_beside(gpus, host));
    plan.unfenced_because = "the guard closes the other GPUs to the job";
    return;
  }
  auto planned = plan_fence(request, gpus, host);
  if (const auto* none = std::get_if<NoFence>(&planned)) {
    plan.unfenced_because = none->reason;
    if (none->is_shortfall) plan.notices.push_back("no fence, only masks: " + none->reason);
  } else {
    plan.fence = std::get<Fence>(std::move(planned));
  }
}

void plan_threads(Plan& plan, const Request& request, const host::Host& host,
                  const sys::Environment& caller) {
  if (request.threads.count) plan.budget = {.threads = *request.threads.count, .reason = "as --threads asks"};
  const int pinned = static_cast<int>(plan.allotment.cpus.size());
  ThreadVariables threads = thread_variables(
      plan.budget, request, pinned > 0 ? pinned : static_cast<int>(host.cpus.allowed.size()), caller);
  plan.variables.merge(threads.set);
  sys::append(plan.unset, threads.unset);
  if (threads.notice) plan.notices.push_back(*threads.notice);
}

void note_lack_of_gpus(Plan& plan, const host::Host& host) {
  if (host.unlisted_hardware) {
    plan.notices.push_back(*host.unlisted_hardware + ", so no GPU is leased");
  } else if (host.gpus.empty()) {
    plan.notices.emplace_back("this machine has no GPU, so the job gets only CPUs and a temp folder");
  } else {
    plan.notices.emplace_back("this machine has only integrated graphics, which -g 1 would lease");
  }
}

void note_gpu_shortfalls(Plan& plan, const host::Host& host, const grant::Grant& grant) {
  const auto& gpus = plan.allotment.gpus;
  if (gpus.empty()) return;
  const host::Vendor& vendor = host::vendor_named(host.at(gpus[0]).vendor);
  const bool is_nvidia = vendor.name == host::kNvidiaName;
  if (host.driver_problem) plan.notices.push_back(host.driver_problem->text);
  const auto note_first = [&](auto condition, const std::string& notice) {
    if (std::ranges::any_of(gpus, [&](GpuIndex index) { return condition(host.at(index)); })) {
      plan.notices.push_back(notice);
    }
  };
  note_first([&](const auto& gpu) { return !gpu.usage.computing && !grant.names_its_gpus(); },
             format("cannot see who uses GPUs outside gpuden: {}",
                    is_nvidia && host.usage_problem ? std::string_view(host.usage_problem->text)
                                                    : vendor.unlisted_use));
  note_first(
      [&](const auto& gpu) {
        return is_nvidia && gpu.usage.computing && host.hides_processes && !grant.names_its_gpus();
      },
      "in a container, work outside it shows only by the memory that it takes");
  note_first([&](const auto& gpu) { return gpu.in_use() && !plan.allotment.expects_company; },
             "another process already works on the job's GPU");
  note_first([&](const auto& gpu) { return gpu.parent && gpus.size() > 1; },
             "before driver 570, a process uses only its first MIG instance");
  note_first([&](const auto& gpu) { return !gpu.uuid && is_nvidia; },
             "GPUDEN_UUIDS is empty: the driver gives no UUID");
  note_first([](const auto& gpu) { return gpu.display.value_or(false); },
             "the job shares a GPU with a display");
  note_first([&](const auto& gpu) { return !same_model(gpu, host.at(gpus[0])); },
             "the job's GPUs are of different models");
}

}  // namespace

Strings Plan::unset_beside(const sys::Environment& set) const {
  Strings names = unset;
  std::erase_if(names, [&](const std::string& name) { return set.contains(name); });
  return names;
}

std::vector<GpuIndex> in_order(std::vector<GpuIndex> gpus, const std::vector<GpuIndex>& order) {
  const auto place = [&](GpuIndex index) { return std::ranges::find(order, index); };
  std::ranges::stable_sort(gpus, [&](GpuIndex left, GpuIndex right) { return place(left) < place(right); });
  return gpus;
}

Plan make_plan(const Request& request, Allotment allotment, const host::Host& host, const grant::Grant& grant,
               const sys::Environment& caller) {
  allotment.gpus =
      in_order(std::move(allotment.gpus), request.preferred.empty() ? grant.order : request.preferred);
  Plan plan{
      .allotment = allotment,
      .budget = budget_threads(request.cpu_count, static_cast<int>(allotment.gpus.size()), host, grant)};
  if (!allotment.leaves_masks) {
    plan.masks = make_masks(host, allotment.gpus, request.uuids);
    plan.unset = upsetting_masks(host, allotment.gpus);
    std::erase_if(plan.unset, [&](const std::string& name) { return !caller.contains(name); });
  }
  if (request.share && !request.cpu_count && !allotment.gpus.empty()) {
    const config::Bytes whole = std::max(capacity(host.at(allotment.gpus[0]), grant), *request.share);
    plan.budget.threads = std::max(1, static_cast<int>(plan.budget.threads * *request.share / whole));
    plan.budget.reason += ", times its part of the GPU's memory";
  }
  if (request.cpu_count > plan.budget.threads) {
    plan.notices.push_back(
        format("only {}, because of {}", sys::counted(plan.budget.threads, "thread"), plan.budget.reason));
  }
  plan_threads(plan, request, host, caller);
  const auto share = request.share ? request.share : grant.outer_share;
  const auto memory = allotment.gpus.empty() ? std::nullopt : host.at(allotment.gpus[0]).memory;
  if (share && memory) add_share_variables(plan, *share, *memory, request.workload, caller);
  plan.variables["GPUDEN_GPUS"] = host::list_indices(allotment.gpus);
  plan.variables["GPUDEN_UUIDS"] = host.list_uuids(allotment.gpus).value_or("");
  for (const auto index : allotment.gpus) {
    const host::Gpu& gpu = host.at(index);
    if (request.debuggable && gpu.watchdog && !gpu.preempts_in_hardware())
      plan.variables["CUDA_DEBUGGER_SOFTWARE_PREEMPTION"] = "1";
  }
  add_fence(plan, request, host);

  sys::append(plan.notices, grant.notices);
  note_gpu_shortfalls(plan, host, grant);
  if (grant.doubt && request.gpu_count != 0) plan.notices.push_back(*grant.doubt);
  if (!host.has_discrete_gpu() && allotment.gpus.empty() && !request.gpu_count) note_lack_of_gpus(plan, host);
  return plan;
}

}  // namespace gpuden::plan
