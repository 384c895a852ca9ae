#include "plan/choose.hpp"

#include <span>
#include <tuple>

#include "sys/text.hpp"

namespace gpuden::plan {
namespace {

using host::Gpu;
using host::Host;

// Every subset of a pool is tried, so a larger pool is cut to this size, or to the job's.
constexpr std::size_t kLargestPool = 16;

struct Choice {
  int unreserved = 0;
  config::Bytes room_left = 0;  // a sharer takes the fullest GPU, so that whole ones stay free
  int busy = 0;
  std::ptrdiff_t lateness = 0;  // in the list of preferred ones
  int displays = 0;
  Link worst = Link::nvlink;
  int distance = 0;
  int missing_nvlinks = 0;  // the negated count, so that smaller is better throughout
  std::vector<GpuIndex> gpus;

  [[nodiscard]] auto rank() const {
    return std::tie(unreserved, room_left, busy, lateness, displays, worst, distance, missing_nvlinks, gpus);
  }
};

bool joins_nvswitch(const Host& host, const Gpu& gpu) {
  const auto& links = gpu.placement.nvlinks;
  return std::ranges::any_of(links, [&](const auto& link) { return host.find(link.first) == nullptr; });
}

Choice with_gpu(Choice choice, const Need& need, const Host& host, const Gpu& gpu) {
  choice.unreserved += sys::contains(need.reserved, gpu.index) ? 0 : 1;
  const auto shared = need.declared.find(gpu.index);
  choice.room_left = shared == need.declared.end() ? ~0ULL : gpu.memory.value_or(0) - shared->second;
  choice.busy += gpu.in_use() ? 1 : 0;
  choice.lateness += std::ranges::find(need.preferred, gpu.index) - need.preferred.begin();
  choice.displays += gpu.drives_display() ? 1 : 0;
  for (const auto index : choice.gpus) {
    const Link link = link_between(host, gpu, host.at(index));
    choice.worst = std::max(choice.worst, link);
    choice.distance += static_cast<int>(link);
    const auto direct = gpu.placement.nvlinks.find(host.at(index).pci);
    if (direct != gpu.placement.nvlinks.end()) choice.missing_nvlinks -= direct->second;
  }
  choice.gpus.insert(std::ranges::upper_bound(choice.gpus, gpu.index), gpu.index);
  return choice;
}

void try_subsets(const Need& need, const Host& host, std::span<const GpuIndex> pool, const Choice& so_far,
                 std::optional<Choice>& best) {
  const std::size_t count = need.gpu_count;
  if (so_far.gpus.size() == count) {
    if (!best || so_far.rank() < best->rank()) best = so_far;
    return;
  }
  for (; pool.size() + so_far.gpus.size() >= count; pool = pool.subspan(1)) {
    try_subsets(need, host, pool.subspan(1), with_gpu(so_far, need, host, host.at(pool.front())), best);
  }
}

}  // namespace

Link link_between(const Host& host, const Gpu& left, const Gpu& right) {
  if (left.placement.nvlinks.contains(right.pci)) return Link::nvlink;
  if (left.placement.fabric != 0 && left.placement.fabric == right.placement.fabric) return Link::nvlink;
  if (joins_nvswitch(host, left) && joins_nvswitch(host, right)) return Link::nvlink;
  const auto& ours = left.placement.bridges;
  const auto& theirs = right.placement.bridges;
  // The first entry is the root complex. Sharing the root port as well puts both behind one switch.
  const auto shared =
      std::mismatch(ours.begin(), ours.end(), theirs.begin(), theirs.end()).first - ours.begin();
  if (shared > 1) return Link::pcie_switch;
  if (left.placement.numa_node != right.placement.numa_node) return Link::system;
  return shared == 1 ? Link::host_bridge : Link::numa_node;
}

std::optional<std::vector<GpuIndex>> choose_gpus(const Need& need, const Host& host,
                                                 const std::vector<GpuIndex>& free) {
  const std::size_t count = need.gpu_count;
  if (count == 0) return std::vector<GpuIndex>{};
  std::vector<GpuIndex> left = need.candidates;
  std::erase_if(left, [&](GpuIndex index) {
    return !sys::contains(free, index) || is_taken_outside(need, host.at(index));
  });
  std::stable_partition(left.begin(), left.end(),
                        [&](GpuIndex index) { return !host.at(index).drives_display(); });

  std::stable_partition(left.begin(), left.end(), [&](GpuIndex index) {
    return need.declared.contains(index) || sys::contains(need.reserved, index);
  });
  std::optional<Choice> best;
  while (!left.empty()) {
    const Gpu& first = host.at(left.front());
    const auto others = std::stable_partition(left.begin(), left.end(), [&](GpuIndex index) {
      return !need.one_model || same_model(first, host.at(index));
    });
    const std::span<const GpuIndex> pool(left.begin(), others);
    try_subsets(need, host,
                pool.first(std::min(pool.size(), count == 1 ? pool.size() : std::max(kLargestPool, count))),
                {}, best);
    left.erase(left.begin(), others);
  }
  if (best) return best->gpus;
  if (!need.one_model || !need.mixes_rather_than_waits) return std::nullopt;
  Need relaxed = need;
  relaxed.one_model = false;
  return choose_gpus(relaxed, host, free);
}

std::vector<int> choose_cpus(int count, const Host& host, const std::vector<GpuIndex>& gpus,
                             std::vector<int> free) {
  const auto core_of = [&](int cpu) { return host.cpus.core.contains(cpu) ? host.cpus.core.at(cpu) : cpu; };
  std::map<int, int> free_on_core;
  for (const int cpu : free) ++free_on_core[core_of(cpu)];
  const auto order = [&](int cpu) { return std::tuple(-free_on_core[core_of(cpu)], core_of(cpu), cpu); };
  std::ranges::sort(free, [&](int left, int right) { return order(left) < order(right); });

  std::vector<int> chosen;
  for (int taken = 0; taken < count && !free.empty(); ++taken) {
    auto next = free.begin();
    if (!gpus.empty()) {
      const auto& near = host.at(gpus[taken * gpus.size() / count]).placement.near_cpus;
      next = std::find_first_of(free.begin(), free.end(), near.begin(), near.end());
      if (next == free.end()) next = free.begin();
    }
    chosen.push_back(*next);
    free.erase(next);
  }
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace gpuden::plan
