#include "plan/threads.hpp"

#include <array>

#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::plan {
namespace {

struct Runtime {
  std::string_view variables;
  bool obeys_openmp = false;
};

// A variable that we set outranks the ones that its runtime falls back on. So where the user has set one of
// those, the others follow it rather than the budget.
constexpr std::array<Runtime, 13> kRuntimes{{
    {"OMP_NUM_THREADS"},
    {"OPENBLAS_NUM_THREADS", true},
    {"MKL_NUM_THREADS", true},
    {"BLIS_NUM_THREADS", true},
    {"NUMEXPR_NUM_THREADS NUMEXPR_MAX_THREADS", true},
    {"NUMBA_NUM_THREADS"},
    {"PYTHON_CPU_COUNT"},
    {"RAYON_NUM_THREADS"},
    {"GOMAXPROCS"},
    {"JULIA_NUM_THREADS JULIA_CPU_THREADS"},
    {"POCL_MAX_PTHREAD_COUNT POCL_CPU_MAX_CU_COUNT POCL_MAX_COMPUTE_UNITS"},
    {"DPCPP_CPU_NUM_CUS SYCL_CPU_NUM_CUS CL_CONFIG_CPU_TBB_NUM_WORKERS"},
    {"CPU_MAX_COMPUTE_UNITS"},
}};

// OpenMP takes a list, one count for each level of nesting.
std::optional<int> leading_count(std::string_view value) {
  const auto count = sys::to_number<int>(sys::trim(value.substr(0, value.find(','))));
  return count > 0 ? count : std::nullopt;
}

}  // namespace

ThreadBudget budget_threads(std::optional<int> cpu_count, int gpu_count, const host::Host& host,
                            const grant::Grant& grant) {
  ThreadBudget budget{.threads = host.cpus.usable(), .reason = "every CPU that the job may use"};
  const auto share = [&](int cpus, int gpus, std::string_view whose) {
    budget.threads = std::max(1, cpus * std::max(gpu_count, 1) / gpus);
    budget.reason =
        format("its share of {} {} over {}", whose, sys::counted(cpus, "CPU"), sys::counted(gpus, "GPU"));
  };
  if (cpu_count) {
    budget = {.threads = *cpu_count, .binding = true, .reason = "as -c asks"};
  } else if (grant.outer_threads) {
    share(*grant.outer_threads, std::max(grant.gpu_count.value_or(1), 1), "the outer job's");
  } else if (const auto granted = grant.cpus_per_task ? grant.cpus_per_task : grant.cpus) {
    budget = {.threads = *granted, .binding = true, .reason = "as given to " + grant.source};
    if (gpu_count > 0 && grant.gpu_count > gpu_count)
      share(*granted, grant.gpu_count.value_or(1), "the grant's");
  } else if (!host.gpus.empty()) {
    share(host.cpus.online, host.shares(), "the host's");
  }
  if (budget.threads > host.cpus.usable()) {
    budget.threads = host.cpus.usable();
    budget.reason = budget.threads == host.cpus.quota ? "the cgroup's CPU quota" : "the CPU affinity mask";
  }
  return budget;
}

sys::Environment thread_variables(const ThreadBudget& budget, const sys::Environment& caller) {
  const auto earlier_budget = leading_count(sys::lookup(caller, "GPUDEN_THREADS").value_or(""));
  const auto kept = [&](std::string_view name) -> std::optional<std::string> {
    auto value = sys::lookup_filled(caller, name);
    if (!value) return std::nullopt;
    const auto count = leading_count(*value);
    const bool set_by_gpuden = count && count == earlier_budget;
    const bool too_many = budget.binding && (!count || *count > budget.threads);
    return set_by_gpuden || too_many ? std::nullopt : value;
  };
  const auto openmp = leading_count(kept("OMP_NUM_THREADS").value_or(""));

  sys::Environment variables{{"GPUDEN_THREADS", std::to_string(budget.threads)}};
  for (const auto& runtime : kRuntimes) {
    const auto names = sys::words(runtime.variables);
    std::optional<int> users;
    for (const auto name : names) {
      if (!users) users = leading_count(kept(name).value_or(""));
    }
    if (!users && runtime.obeys_openmp) users = openmp;
    for (const auto name : names) {
      if (!kept(name)) variables.emplace(name, std::to_string(users.value_or(budget.threads)));
    }
  }
  return variables;
}

}  // namespace gpuden::plan
