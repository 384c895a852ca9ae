#include "diagnose/fault.hpp"

#include "sys/format.hpp"

namespace gpuden::diagnose {

std::span<const Fault> all_faults() {
  static const std::vector<Fault> faults = [] {
    std::vector<Fault> all;
    for (const auto group :
         {driver_faults, library_faults, device_faults, display_faults, mask_faults, resource_faults,
          build_faults, limit_faults, disk_faults, network_faults, site_faults}) {
      for (auto& fault : group()) all.push_back(fault);
    }
    return all;
  }();
  return faults;
}

const Fault* find_fault(std::string_view id) {
  for (const auto& fault : all_faults()) {
    if (fault.id == id) return &fault;
  }
  return nullptr;
}

Finding make_finding(const Fault& fault, Sighting sighting) {
  if (sighting.summary.empty()) sighting.summary = fault.title;
  if (sighting.user.empty()) sighting.user = fault.user;
  if (sighting.admin.empty()) sighting.admin = fault.admin;
  return {std::string(fault.id), std::move(sighting)};
}

std::size_t count(const std::vector<Finding>& findings, Severity severity) {
  return std::ranges::count_if(findings,
                               [&](const Finding& each) { return each.sighting.severity == severity; });
}

std::vector<Finding> examine(const Scene& scene) {
  std::vector<Finding> findings;
  for (const auto& fault : all_faults()) {
    if (fault.check == nullptr) continue;
    try {
      if (auto sighting = fault.check(scene)) findings.push_back(make_finding(fault, std::move(*sighting)));
    } catch (const std::exception& error) {
      findings.push_back(
          make_finding(*find_fault("check-skipped"),
                       {Severity::note, format("could not check for {}", fault.id), {error.what()}}));
    }
  }
  std::ranges::stable_sort(findings, [](const Finding& left, const Finding& right) {
    return left.sighting.severity < right.sighting.severity;
  });
  return findings;
}

}  // namespace gpuden::diagnose
