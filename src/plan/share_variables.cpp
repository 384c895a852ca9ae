#include "plan/share_variables.hpp"

#include "sys/format.hpp"

namespace gpuden::plan {
namespace {

// By this, an inner job tells what its outer job was given from what the user has set.
constexpr const char* kOwnFraction = "GPUDEN_MEMORY_FRACTION";
constexpr const char* kJaxFraction = "XLA_PYTHON_CLIENT_MEM_FRACTION";
constexpr std::string_view kTorchKey = "per_process_memory_fraction";

// The driver takes memory for each process, which no framework counts as its own.
std::string find_fraction(config::Bytes share, config::Bytes memory) {
  constexpr config::Bytes kForDriver = 768 * config::kMiB;
  const config::Bytes usable = share - std::min(kForDriver, share / 2);
  return format("{:.5f}", std::clamp(static_cast<double>(usable) / static_cast<double>(memory), 1e-5, 1.0));
}

void tell_jax(Plan& plan, const std::string& fraction, const Workload& workload,
              const sys::Environment& caller) {
  const auto given = sys::lookup_filled(caller, kJaxFraction);
  const bool is_outer_jobs = given && given == sys::lookup(caller, kOwnFraction);
  if (is_outer_jobs) plan.unset.emplace_back(kJaxFraction);
  // JAX refuses to start with both of these.
  if ((given && !is_outer_jobs) || sys::lookup_filled(caller, "XLA_CLIENT_MEM_FRACTION")) return;
  if (!workload.may_set_jax_fraction) {
    plan.variables[kJaxFraction] = fraction;
  } else if (!caller.contains("XLA_PYTHON_CLIENT_PREALLOCATE")) {
    plan.variables["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false";
  }
}

// PyTorch reads only one of its two variables, so the key joins the one that the user has.
void tell_torch(Plan& plan, const std::string& fraction, const Workload& workload,
                const sys::Environment& caller) {
  const bool has_old_name = caller.contains("PYTORCH_CUDA_ALLOC_CONF");
  const std::string name = has_old_name ? "PYTORCH_CUDA_ALLOC_CONF" : "PYTORCH_ALLOC_CONF";
  const std::string given = sys::lookup(caller, name).value_or("");
  const std::string outer_jobs =
      format("{}:{}", kTorchKey, sys::lookup(caller, kOwnFraction).value_or("none"));
  const bool has_outer_jobs = given.ends_with(outer_jobs);
  std::string own(sys::trim(given.substr(0, given.size() - (has_outer_jobs ? outer_jobs.size() : 0))));
  if (own.ends_with(',')) own.pop_back();
  if (workload.has_torch_with_fraction && !sys::has_part(own, kTorchKey)) {
    plan.variables[name] = format("{}{}{}:{}", own, own.empty() ? "" : ",", kTorchKey, fraction);
  } else if (has_outer_jobs) {
    plan.variables[name] = own;
  }
}

}  // namespace

void add_share_variables(Plan& plan, config::Bytes share, config::Bytes memory, const Workload& workload,
                         const sys::Environment& caller) {
  const std::string fraction = find_fraction(share, memory);
  plan.variables[kOwnFraction] = fraction;
  tell_jax(plan, fraction, workload, caller);
  tell_torch(plan, fraction, workload, caller);
  if (!caller.contains("TF_FORCE_GPU_ALLOW_GROWTH")) plan.variables["TF_FORCE_GPU_ALLOW_GROWTH"] = "true";
}

}  // namespace gpuden::plan
