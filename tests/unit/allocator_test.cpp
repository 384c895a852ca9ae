#include <rapidcheck.h>

#include <numeric>
#include <set>

#include "plan/choose.hpp"
#include "support.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace gpuden::test {
namespace {

using host::GpuIndex;

int any_below(int limit) { return *rc::gen::resize(100, rc::gen::inRange(0, limit)); }

host::Host any_host() {
  auto host = make_host(1 + any_below(8));
  for (auto& gpu : host.gpus) {
    gpu.model = any_below(4) == 0 ? "V100" : "A100";
    gpu.display = any_below(5) == 0;
    gpu.placement.numa_node = any_below(2);
    gpu.placement.bridges = {format("pci{}", gpu.placement.numa_node.value_or(0)),
                             format("port{}", any_below(3))};
    if (any_below(8) == 0) gpu.usage.computing = std::vector<host::GpuProcess>(1);
    if (any_below(8) == 0) gpu.unusable_because = "broken";
  }
  return host;
}

std::vector<GpuIndex> any_subset(std::vector<GpuIndex> gpus) {
  std::erase_if(gpus, [](GpuIndex) { return any_below(5) == 0; });
  return gpus;
}

// Displays, then the worst link.
std::pair<int, int> cost(const host::Host& host, const std::vector<GpuIndex>& gpus) {
  std::pair<int, int> total;
  for (const auto left : gpus) {
    total.first += host.at(left).drives_display() ? 1 : 0;
    for (const auto right : gpus) {
      if (left != right)
        total.second =
            std::max(total.second, static_cast<int>(plan::link_between(host, host.at(left), host.at(right))));
    }
  }
  return total;
}

// Every set of `count` of `usable`, of one model if `alike`.
std::vector<std::vector<GpuIndex>> all_sets(const host::Host& host, const std::vector<GpuIndex>& usable,
                                            int count, bool alike) {
  std::vector<std::vector<GpuIndex>> sets;
  for (unsigned bits = 0; bits < 1U << usable.size(); ++bits) {
    std::vector<GpuIndex> set;
    std::set<std::string> models;
    for (std::size_t i = 0; i < usable.size(); ++i) {
      if ((bits >> i & 1U) == 0) continue;
      set.push_back(usable[i]);
      models.insert(host.at(usable[i]).name());
    }
    if (std::ssize(set) == count && (!alike || models.size() == 1)) sets.push_back(set);
  }
  return sets;
}

TEST(Allocator, AgreesWithTryingEverySet) {
  EXPECT_TRUE(rc::check([] {
    const auto host = any_host();
    const int count = 1 + any_below(4);
    const grant::Grant grant{.limits = {{any_subset(host.reachable()), "the mask"}}};
    auto allowed = grant.limits[0].gpus;
    std::erase_if(allowed, [&](GpuIndex index) { return host.at(index).unusable_because.has_value(); });
    if (std::ssize(allowed) < count) {
      RC_ASSERT_THROWS_AS(plan::determine_need({.gpu_count = count}, host, grant, {}), sys::Error);
      return;
    }
    const bool alike = !all_sets(host, allowed, count, true).empty();
    const auto free = any_subset(host.reachable());
    std::erase_if(allowed, [&](GpuIndex index) {
      return !sys::contains(free, index) || host.at(index).usage.computing;
    });
    const auto sets = all_sets(host, allowed, count, alike);

    const auto chosen =
        plan::choose_gpus(plan::determine_need({.gpu_count = count}, host, grant, {}), host, free);
    RC_ASSERT(chosen.has_value() == !sets.empty());
    if (!chosen) return;
    RC_ASSERT(sys::contains(sets, *chosen));
    for (const auto& other : sets) RC_ASSERT(cost(host, *chosen) <= cost(host, other));
  }));
}

TEST(Allocator, TakesExactlyTheCountOfFreeCpusAndNearOnesFirst) {
  EXPECT_TRUE(rc::check([] {
    auto host = make_host(1);
    std::vector<int> free;
    auto& near = host.gpus[0].placement.near_cpus;
    for (int cpu = 0; cpu < 16; ++cpu) {
      if (any_below(3) > 0) free.push_back(cpu);
      if (any_below(2) > 0) near.push_back(cpu);
    }
    const int count = any_below(static_cast<int>(free.size()) + 1);
    const auto chosen = plan::choose_cpus(count, host, host.reachable(), free);
    const auto is_near = [&](int cpu) { return sys::contains(near, cpu); };
    RC_ASSERT(std::ssize(chosen) == count);
    RC_ASSERT(std::includes(free.begin(), free.end(), chosen.begin(), chosen.end()));
    RC_ASSERT(std::count_if(chosen.begin(), chosen.end(), is_near) ==
              std::min<std::ptrdiff_t>(count, std::count_if(free.begin(), free.end(), is_near)));
  }));
}

TEST(Allocator, GivesEachGpuWholeCoresOfItsOwnNode) {
  auto host = make_host(2);
  for (int cpu = 0; cpu < 16; ++cpu) {
    host.cpus.core[cpu] = cpu % 8;
    host.gpus[cpu % 8 / 4].placement.near_cpus.push_back(cpu);
  }
  std::vector<int> free(15);
  std::iota(free.begin(), free.end(), 1);
  EXPECT_EQ(plan::choose_cpus(4, host, host.reachable(), free), (std::vector{1, 4, 9, 12}));
}

TEST(Allocator, CopesWithMoreGpusThanItCompares) {
  const auto host = make_host(40);
  for (const int count : {8, 33}) {
    const auto chosen =
        plan::choose_gpus(plan::determine_need({.gpu_count = count}, host, {}, {}), host, host.reachable());
    EXPECT_EQ(chosen.value_or(std::vector<GpuIndex>{}).size(), count);
  }
}

}  // namespace
}  // namespace gpuden::test
