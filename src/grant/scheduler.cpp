#include "grant/scheduler.hpp"

#include <array>

#include "sys/text.hpp"

namespace gpuden::grant {

std::span<const Scheduler* const> schedulers() {
  static constexpr std::array kAll{&kSlurm, &kPbs, &kTorque, &kCondor, &kGridEngine, &kLsf, &kFlux};
  return kAll;
}

std::optional<int> Context::count(std::string_view name) const {
  const auto value = sys::to_number<int>(sys::trim(variable(name).value_or("")));
  return value > 0 ? value : std::nullopt;
}

bool Context::names_file(std::string_view name) const {
  const auto path = variable(name);
  return path && machine.access(*path) != host::Access::absent;
}

}  // namespace gpuden::grant
