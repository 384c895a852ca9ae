#include "plan/fence.hpp"

#include "host/vendor.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::plan {
namespace {

using config::FenceMode;
using host::GpuIndex;
using Mechanisms = std::vector<Mechanism>;

host::FenceSupport support_of(const host::Host& host) {
  return host.fence_support.value_or(host::FenceSupport{});
}

// AMD's runtime finds no GPU at all once one is refused to it, and Intel's is untried.
std::optional<std::string> find_landlock_problem(const host::Host& host) {
  const auto is_other_vendors = [](const host::Gpu& gpu) {
    return gpu.vendor != host::kNvidiaName && gpu.reachable && !gpu.integrated;
  };
  if (std::ranges::any_of(host.gpus, is_other_vendors))
    return "Landlock serves only where all GPUs are NVIDIA's";
  return support_of(host).landlock_problem;
}

// What the command needs that this mechanism would take, and that the job does not lose anyway.
std::optional<std::string> find_conflict(Mechanism mechanism, const Request& request, bool is_root) {
  for (const auto& [freedom, sign] : request.workload.needs) {
    const bool is_lost_anyway = request.has_private_tmp && freedom != Freedom::to_code_video &&
                                takes_away(Mechanism::namespaces, freedom, is_root);
    if (takes_away(mechanism, freedom, is_root) && !is_lost_anyway) return describe_need(freedom, sign);
  }
  return std::nullopt;
}

std::variant<Mechanisms, NoFence> choose_mechanisms(const Request& request, const host::Host& host) {
  const auto landlock_problem = find_landlock_problem(host);
  if (request.fence == FenceMode::namespaces) return Mechanisms{Mechanism::namespaces};
  if (request.fence == FenceMode::landlock && landlock_problem) return NoFence{*landlock_problem, true};
  if (request.fence == FenceMode::landlock) return Mechanisms{Mechanism::landlock};

  Mechanisms possible = list_mechanisms(host);
  if (request.has_private_tmp) std::erase(possible, Mechanism::landlock);

  Mechanisms harmless;
  Strings conflicts;
  for (const Mechanism mechanism : possible) {
    const auto conflict = find_conflict(mechanism, request, support_of(host).is_root);
    if (!conflict) harmless.push_back(mechanism);
    if (conflict && !sys::contains(conflicts, *conflict)) conflicts.push_back(*conflict);
  }
  if (!harmless.empty()) return harmless;
  if (request.fence == FenceMode::require) return possible;
  return NoFence{sys::join(conflicts, ", and "), true};
}

std::variant<Fence, NoFence> try_to_plan(const Request& request, const std::vector<GpuIndex>& gpus,
                                         const host::Host& host) {
  if (request.fence == FenceMode::off)
    return NoFence{"it is off, as it is for a single rank of a parallel job"};
  Fence fence{.hidden = nodes_beside(gpus, host), .required = request.fence != FenceMode::automatic};
  if (!gpus.empty() && !fence.required && !host::vendor_named(host.at(gpus[0]).vendor).fenced_by_default)
    return NoFence{"it is unproven with this vendor's runtime; --fence require tries it"};

  std::vector<GpuIndex> without_node;
  for (const auto index : gpus) {
    const host::Gpu& gpu = host.at(index);
    if (!gpu.node) without_node.push_back(index);
    if (gpu.node) fence.kept.push_back(*gpu.node);
  }
  if (fence.hidden.size() <= without_node.size()) return NoFence{"there is no other GPU to hide"};
  if (!without_node.empty())
    return NoFence{
        format("the driver does not say which device file GPU {} has", config::number(without_node[0])),
        true};

  auto choice = choose_mechanisms(request, host);
  if (auto* none = std::get_if<NoFence>(&choice)) return std::move(*none);
  fence.mechanisms = std::get<Mechanisms>(std::move(choice));
  fence.masks = make_masks(host, gpus, request.uuids, fence.hidden);
  return fence;
}

}  // namespace

std::string_view name_of(Mechanism mechanism) {
  if (mechanism == Mechanism::guard) return "the guard";
  return mechanism == Mechanism::landlock ? "Landlock" : "namespaces";
}

// Root needs no user namespace, so to root that mechanism takes away less than the other.
std::vector<Mechanism> list_mechanisms(const host::Host& host) {
  if (find_landlock_problem(host)) return {Mechanism::namespaces};
  if (support_of(host).is_root) return {Mechanism::namespaces, Mechanism::landlock};
  return {Mechanism::landlock, Mechanism::namespaces};
}

bool takes_away(Mechanism mechanism, Freedom freedom, bool is_root) {
  switch (freedom) {
    case Freedom::to_mount:
    case Freedom::to_write_in_root:
      return mechanism == Mechanism::landlock;
    case Freedom::to_see_owners:
    case Freedom::to_reach_keyring:
      return mechanism == Mechanism::namespaces && !is_root;
    case Freedom::to_gain_privileges:
      return mechanism != Mechanism::guard && !is_root;
    case Freedom::to_code_video:
      break;
  }
  return true;
}

std::string describe_need(Freedom freedom, std::string_view sign) {
  switch (freedom) {
    case Freedom::to_mount:
      return format("{} needs to mount", sign);
    case Freedom::to_gain_privileges:
      return format("{} needs a setuid program", sign);
    case Freedom::to_code_video:
      return format("{} may code video, for which some drivers need every GPU", sign);
    case Freedom::to_see_owners:
      return format("{} needs to see files' groups", sign);
    case Freedom::to_reach_keyring:
      return format("{} is in a keyring that a user namespace hides", sign);
    case Freedom::to_write_in_root:
      break;
  }
  return format("{} needs new files directly in /", sign);
}

std::variant<Fence, NoFence> plan_fence(const Request& request, const std::vector<GpuIndex>& gpus,
                                        const host::Host& host) {
  auto planned = try_to_plan(request, gpus, host);
  const auto* none = std::get_if<NoFence>(&planned);
  if (none != nullptr && none->is_shortfall && request.fence != FenceMode::automatic)
    throw sys::Error("cannot fence the job: " + none->reason, "use --fence auto");
  return planned;
}

Strings nodes_beside(const std::vector<GpuIndex>& gpus, const host::Host& host) {
  Strings nodes = host.open_nodes;
  for (const auto index : gpus) {
    const host::Gpu& gpu = host.at(index);
    std::erase_if(nodes, [&](const std::string& node) {
      return node == gpu.node || (gpu.parent && sys::contains(gpu.parent->access_nodes, node));
    });
  }
  return nodes;
}

}  // namespace gpuden::plan
