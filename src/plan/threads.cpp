#include "plan/threads.hpp"

#include <array>

#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::plan {
namespace {

enum class Role {
  plain,
  // joblib or torchrun sets it for each worker, but only if it is unset.
  divisible,
  // Its library falls back on OMP_NUM_THREADS, which it would outrank, even if the job set that itself.
  outranks_openmp,
  // Without it the runtime starts one thread, so only --threads sets it.
  adds_threads,
};

struct Runtime {
  std::string_view variables;
  Role role = Role::plain;
};

constexpr std::array<Runtime, 15> kRuntimes{{
    {"OMP_NUM_THREADS", Role::divisible},
    {"OPENBLAS_NUM_THREADS", Role::outranks_openmp},
    {"MKL_NUM_THREADS", Role::outranks_openmp},
    {"BLIS_NUM_THREADS", Role::outranks_openmp},
    {"NUMEXPR_NUM_THREADS NUMEXPR_MAX_THREADS", Role::outranks_openmp},
    {"NUMBA_NUM_THREADS", Role::divisible},
    {"LOKY_MAX_CPU_COUNT"},
    {"PYTHON_CPU_COUNT"},
    {"RAYON_NUM_THREADS"},
    {"GOMAXPROCS"},
    {"JULIA_NUM_THREADS", Role::adds_threads},
    {"JULIA_CPU_THREADS"},
    {"POCL_MAX_PTHREAD_COUNT POCL_CPU_MAX_CU_COUNT POCL_MAX_COMPUTE_UNITS"},
    {"DPCPP_CPU_NUM_CUS SYCL_CPU_NUM_CUS CL_CONFIG_CPU_TBB_NUM_WORKERS"},
    {"CPU_MAX_COMPUTE_UNITS"},
}};

// OpenMP takes a list, one count for each level of nesting.
std::optional<int> leading_count(std::string_view value) {
  const auto count = sys::to_number<int>(sys::trim(value.substr(0, value.find(','))));
  return count > 0 ? count : std::nullopt;
}

// Where the job may divide the CPUs itself, the variable is set only if it has something to add.
bool job_divides_cpus(const ThreadBudget& budget, const Workload& workload, int visible_cpus) {
  if (budget.threads == 1 || workload.reads_thread_count) return false;
  if (workload.threading == Threading::perhaps_divided) return budget.threads >= visible_cpus;
  return workload.threading == Threading::divided;
}

// Sorts the caller's values into the user's own, which stay, and those that must go.
class CallersValues {
 public:
  CallersValues(const sys::Environment& caller, const ThreadBudget& budget)
      : caller_(caller), budget_(budget), earlier_budget_(count("GPUDEN_THREADS")) {}

  [[nodiscard]] std::optional<int> count(std::string_view name) const {
    return leading_count(sys::lookup(caller_, name).value_or(""));
  }
  [[nodiscard]] bool is_gpudens(std::string_view name) const {
    return earlier_budget_ && count(name) == earlier_budget_;
  }
  [[nodiscard]] bool is_too_high(std::string_view name) const {
    const bool fits = count(name) && count(name) <= budget_.threads;
    return budget_.binding && sys::lookup_filled(caller_, name) && !fits;
  }
  [[nodiscard]] bool stays(std::string_view name) const {
    return sys::lookup_filled(caller_, name) && !is_gpudens(name) && !is_too_high(name);
  }
  // A runtime's variables outrank each other, so all follow one that the user has set.
  [[nodiscard]] std::optional<int> own_count(const Runtime& runtime) const {
    for (const auto name : sys::words(runtime.variables)) {
      if (stays(name) && count(name)) return count(name);
    }
    return std::nullopt;
  }

 private:
  const sys::Environment& caller_;
  const ThreadBudget& budget_;
  std::optional<int> earlier_budget_;
};

std::vector<std::string_view> all_names() {
  std::vector<std::string_view> names{"GPUDEN_THREADS"};
  for (const auto& runtime : kRuntimes) {
    for (const auto name : sys::words(runtime.variables)) names.push_back(name);
  }
  return names;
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

ThreadVariables thread_variables(const ThreadBudget& budget, const Request& request, int visible_cpus,
                                 const sys::Environment& caller) {
  const std::string threads = std::to_string(budget.threads);
  ThreadVariables variables{.set = {{"GPUDEN_THREADS", threads}}};
  if (request.threads.off) return variables;
  if (request.threads.count) {
    for (const auto name : all_names()) variables.set.emplace(name, threads);
    return variables;
  }

  const CallersValues callers(caller, budget);
  const bool divides = job_divides_cpus(budget, request.workload, visible_cpus);
  const bool has_one_cpu = budget.binding && budget.threads == 1;
  for (const auto& runtime : kRuntimes) {
    const bool would_add = runtime.role == Role::outranks_openmp || runtime.role == Role::adds_threads;
    const bool is_left_to_job = runtime.role == Role::divisible ? divides : would_add && !has_one_cpu;
    for (const auto name : sys::words(runtime.variables)) {
      if (callers.stays(name)) continue;
      if (!is_left_to_job || (callers.is_too_high(name) && !callers.is_gpudens(name))) {
        variables.set.emplace(name, std::to_string(callers.own_count(runtime).value_or(budget.threads)));
      } else if (caller.contains(name)) {
        variables.unset.emplace_back(name);
      }
    }
  }
  if (divides && budget.threads < visible_cpus && !callers.stays("OMP_NUM_THREADS"))
    variables.notice = "OMP_NUM_THREADS is left for the job to divide among its workers; --threads N sets it";
  return variables;
}

bool is_thread_variable(std::string_view name) { return sys::contains(all_names(), name); }

}  // namespace gpuden::plan
