#include "grant/scheduler.hpp"

#include <array>

#include "host/vendor.hpp"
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

std::string_view Context::mask_name() const {
  for (const auto name : sys::words(host::vendor_named(host.main_vendor()).mask_variables)) {
    if (environment.contains(name)) return name;
  }
  return "CUDA_VISIBLE_DEVICES";
}

bool Context::masks_repeat(std::string_view text) const {
  const auto names = sys::words(host::vendor_named(host.main_vendor()).mask_variables);
  return mask() == text && std::ranges::all_of(names, [&](auto name) {
           return sys::lookup(environment, name).value_or(std::string(text)) == text;
         });
}

}  // namespace gpuden::grant
