#include "jobs/inspection.hpp"

#include "host/idle.hpp"
#include "host/nvidia.hpp"
#include "host/usage.hpp"
#include "launch/fence.hpp"
#include "plan/choose.hpp"
#include "sys/text.hpp"

namespace gpuden::jobs {
namespace {

using Gpus = std::vector<host::GpuIndex>;

// Without a fence the mask counts the cards, and so must know of any that fails to start.
bool needs_ranks(const plan::Request& request) {
  return request.fence == plan::FenceMode::off && !request.is_confined_by_guard && !request.uuids;
}

bool is_enough(const plan::Need& need, const host::Host& host, const Gpus& known, const Gpus& offered) {
  const bool has_favourites = !need.preferred.empty() || !need.reserved.empty() || !need.declared.empty();
  return (known == offered || !has_favourites) && plan::choose_gpus(need, host, known);
}

// NVML starts every GPU that it can open, so it runs behind a fence. Where that is refused it sees them all.
void ask_about_only(state::Observation& seen, const Gpus& gpus) {
  const plan::Fence fence{.hidden = plan::nodes_beside(gpus, seen.host)};
  const host::Machine::Narrowed narrowed(seen.machine, [&] { launch::raise_fence(fence, seen.environment); });
  host::read_usage(seen.machine, seen.host, gpus);
}

std::optional<Gpus> inspect_cheaply(state::Observation& seen, const plan::Request& request,
                                    const plan::Need& need, const Gpus& offered) {
  host::Host& host = seen.host;
  const Gpus idle = host::find_idle_by_kernel(seen.machine, host, offered);
  for (const host::GpuIndex index : offered) host.at(index).usage = {};
  if (!idle.empty() && is_enough(need, host, idle, offered)) {
    host::note_idle(host, idle);
    if (!needs_ranks(request)) return idle;
    host::find_failed_cards(seen.machine, host);
    return is_enough(need, host, idle, offered) ? std::optional(idle) : std::nullopt;
  }

  const auto has_started = [&](host::GpuIndex index) { return host.at(index).has_started; };
  const Gpus cards = host.counted(host::kNvidiaName);
  const bool would_start_all = needs_ranks(request) && !std::all_of(cards.begin(), cards.end(), has_started);
  const auto guess = plan::choose_gpus(need, host, offered);
  if (!guess || guess->size() == cards.size() || would_start_all || host.is_guarded || host.usage_problem)
    return std::nullopt;
  ask_about_only(seen, *guess);
  const auto is_usable = [&](host::GpuIndex index) { return !host.at(index).unusable_because; };
  const bool holds =
      plan::choose_gpus(need, host, offered) == guess && std::all_of(guess->begin(), guess->end(), is_usable);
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
                             std::all_of(offered.begin(), offered.end(), is_whole_nvidia_card);
  if (auto known = may_cut_short ? inspect_cheaply(seen, request, need, offered) : std::nullopt)
    return *known;
  host::read_usage(seen.machine, seen.host, offered);
  return offered;
}

}  // namespace gpuden::jobs
