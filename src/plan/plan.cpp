#include "plan/plan.hpp"

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::plan {
namespace {

void plan_fence(Plan& plan, const Request& request, const host::Host& host) {
  const auto& gpus = plan.allotment.gpus;
  if (request.fence == FenceMode::off) {
    plan.unfenced_because = "it is off, as it is for a single rank of a parallel job";
    return;
  }
  const bool required = request.fence == FenceMode::require;
  if (!gpus.empty() && !required && !host::vendor_named(host.at(gpus[0]).vendor).fenced_by_default) {
    plan.unfenced_because = "it is unproven with this vendor's runtime; --fence require tries it";
    return;
  }
  Fence fence{.hidden = host.open_nodes, .required = required};
  std::vector<GpuIndex> without_node;
  for (const auto index : gpus) {
    const host::Gpu& gpu = host.at(index);
    if (!gpu.node) without_node.push_back(index);
    if (gpu.node) fence.kept.push_back(*gpu.node);
    std::erase_if(fence.hidden, [&](const std::string& node) {
      return node == gpu.node || (gpu.parent && sys::contains(gpu.parent->access_nodes, node));
    });
  }
  if (fence.hidden.size() <= without_node.size()) {
    plan.unfenced_because = "there is no other GPU to hide";
  } else if (!without_node.empty()) {
    plan.unfenced_because =
        format("the driver does not say which device file GPU {} has", config::number(without_node[0]));
    if (required) throw sys::Error("cannot fence the job: " + plan.unfenced_because, "use --fence auto");
    plan.notices.push_back(format("no fence, only masks: {}", plan.unfenced_because));
  } else {
    fence.masks = make_masks(host, gpus, request.uuids, fence.hidden);
    plan.fence = std::move(fence);
  }
}

void note_gpu_shortfalls(Plan& plan, const host::Host& host, const grant::Grant& grant) {
  const auto& gpus = plan.allotment.gpus;
  if (gpus.empty()) return;
  const host::Vendor& vendor = host::vendor_named(host.at(gpus[0]).vendor);
  const bool is_nvidia = vendor.name == host::kNvidiaName;
  if (host.driver_problem) plan.notices.push_back(*host.driver_problem);
  const auto note_first = [&](auto condition, const std::string& notice) {
    if (std::any_of(gpus.begin(), gpus.end(), [&](GpuIndex index) { return condition(host.at(index)); })) {
      plan.notices.push_back(notice);
    }
  };
  note_first(
      [&](const auto& gpu) { return !gpu.usage.computing && !grant.names_its_gpus(); },
      format("cannot see who uses GPUs outside gpuden: {}",
             is_nvidia && host.usage_problem ? std::string_view(*host.usage_problem) : vendor.unlisted_use));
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

Plan make_plan(const Request& request, const Allotment& allotment, const host::Host& host,
               const grant::Grant& grant, const sys::Environment& caller) {
  Plan plan{.allotment = allotment,
            .budget = budget_threads(request.cpu_count, static_cast<int>(allotment.gpus.size()), host, grant),
            .masks = make_masks(host, allotment.gpus, request.uuids)};
  if (request.share && !request.cpu_count && !allotment.gpus.empty()) {
    const config::Bytes whole = std::max(capacity(host.at(allotment.gpus[0]), grant), *request.share);
    plan.budget.threads = std::max(1, static_cast<int>(plan.budget.threads * *request.share / whole));
    plan.budget.reason += ", times its part of the GPU's memory";
  }
  plan.variables = thread_variables(plan.budget, caller);
  plan.variables["GPUDEN_GPUS"] = host::list_indices(allotment.gpus);
  plan.variables["GPUDEN_UUIDS"] = host.list_uuids(allotment.gpus).value_or("");
  for (const auto index : allotment.gpus) {
    const host::Gpu& gpu = host.at(index);
    if (request.debuggable && gpu.watchdog && !gpu.preempts_in_hardware())
      plan.variables["CUDA_DEBUGGER_SOFTWARE_PREEMPTION"] = "1";
  }
  plan_fence(plan, request, host);

  plan.notices.insert(plan.notices.end(), grant.notices.begin(), grant.notices.end());
  note_gpu_shortfalls(plan, host, grant);
  if (host.gpus.empty() && !request.gpu_count) {
    plan.notices.emplace_back("this machine has no GPU, so the job gets only CPUs and a temp folder");
  }
  if (request.cpu_count > plan.budget.threads) {
    plan.notices.push_back(
        format("only {}, because of {}", sys::counted(plan.budget.threads, "thread"), plan.budget.reason));
  }
  return plan;
}

}  // namespace gpuden::plan
