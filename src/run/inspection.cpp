#include "run/inspection.hpp"

#include "host/usage.hpp"
#include "launch/fence.hpp"
#include "plan/choose.hpp"
#include "sys/text.hpp"

namespace gpuden::run {
namespace {

using Gpus = std::vector<host::GpuIndex>;

// Without a fence the mask counts the cards, and so must know of any that fails to start.
bool needs_ranks(const plan::Request& request, const Gpus& gpus, const host::Host& host) {
  if (request.is_confined_by_guard || request.uuids) return false;
  return std::holds_alternative<plan::NoFence>(plan::plan_fence(request, gpus, host));
}

// NVML starts every GPU that it can open, so it runs behind a fence. Where that is refused it sees them all.
void ask_about_only(state::Observation& seen, const Gpus& gpus) {
  const plan::Fence fence{.mechanisms = {plan::list_mechanisms(seen.host).front()},
                          .hidden = plan::nodes_beside(gpus, seen.host)};
  const host::Machine::Narrowed narrowed(
      seen.machine, [&] { launch::raise_fence(fence.mechanisms[0], fence, seen.environment); });
  host::read_usage(seen.machine, seen.host, gpus);
}

// Starting a GPU is slow, so the driver is first asked only about those that the job would take.
std::optional<Gpus> inspect_likely_choice(state::Observation& seen, const plan::Request& request,
                                          const plan::Need& need, const Gpus& offered) {
  host::Host& host = seen.host;
  for (const host::GpuIndex index : offered) host.at(index).usage = {};
  const auto has_started = [&](host::GpuIndex index) { return host.at(index).has_started; };
  const Gpus cards = host.counted(host::kNvidiaName);
  const auto guess = plan::choose_gpus(need, host, offered);
  if (!guess || guess->size() == cards.size() || host.is_guarded || host.usage_problem) return std::nullopt;
  if (needs_ranks(request, *guess, host) && !std::ranges::all_of(cards, has_started)) return std::nullopt;
  ask_about_only(seen, *guess);
  const auto is_usable = [&](host::GpuIndex index) { return !host.at(index).unusable_because; };
  const bool holds =
      plan::choose_gpus(need, host, offered) == guess && std::ranges::all_of(*guess, is_usable);
  return holds ? guess : std::nullopt;
}

}  // namespace

Gpus inspect_offer(state::Observation& seen, const plan::Request& request, const plan::Need& need,
                   const Gpus& offered) {
  const bool needs_nvlinks = need.gpu_count > 1 && need.gpu_count < std::ssize(offered);
  const auto is_whole_nvidia_card = [&](host::GpuIndex index) {
    const host::Gpu& gpu = seen.host.at(index);
    return gpu.vendor == host::kNvidiaName && gpu.node && !gpu.parent;
  };
  const bool may_cut_short = !offered.empty() && !needs_nvlinks && seen.is_this_host() &&
                             std::ranges::all_of(offered, is_whole_nvidia_card);
  if (auto known = may_cut_short ? inspect_likely_choice(seen, request, need, offered) : std::nullopt)
    return *known;
  host::read_usage(seen.machine, seen.host, offered);
  return offered;
}

}  // namespace gpuden::run
