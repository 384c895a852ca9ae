#include "sys/affinity.hpp"

#include <sched.h>

#include <array>

#include "sys/error.hpp"

namespace gpuden::sys {
namespace {

// One cpu_set_t stops at 1024 CPUs; the kernel allows 8192.
using CpuSets = std::array<cpu_set_t, 8>;

}  // namespace

std::vector<int> allowed_cpus() {
  CpuSets sets{};
  checked(sched_getaffinity(0, sizeof sets, sets.data()), "read the CPU affinity");
  const std::size_t count = CPU_COUNT_S(sizeof sets, sets.data());
  std::vector<int> cpus;
  for (int cpu = 0; cpus.size() < count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof sets, sets.data())) cpus.push_back(cpu);
  }
  return cpus;
}

void pin_to_cpus(const std::vector<int>& cpus) {
  CpuSets sets{};
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof sets, sets.data());
  checked(sched_setaffinity(0, sizeof sets, sets.data()), "pin the job to its CPUs");
}

}  // namespace gpuden::sys
