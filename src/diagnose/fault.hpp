#pragma once

#include <span>

#include "diagnose/scene.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {

enum class Severity { error, warning, note };

// What a check saw. Empty advice leaves the fault's own.
struct Sighting {
  Severity severity;
  std::string summary;
  Strings evidence;
  std::string user;
  std::string admin;
};
using Verdict = std::optional<Sighting>;

// What it means that a check finds nothing. It proves nothing of a fault that goes with the job and its
// variables.
enum class Silence { proves_nothing, clears };

struct Fault {
  std::string_view id;
  std::string_view title;
  std::string_view proof;  // what shows it on the machine, and so tells it from its rivals
  std::string_view user;
  std::string_view admin;
  Verdict (*check)(const Scene&) = nullptr;  // none if no host can show it
  Silence silence = Silence::proves_nothing;
};

struct Finding {
  std::string id;
  Sighting sighting;
};

std::vector<Fault> driver_faults();
std::vector<Fault> library_faults();
std::vector<Fault> device_faults();
std::vector<Fault> display_faults();
std::vector<Fault> mask_faults();
std::vector<Fault> resource_faults();
std::vector<Fault> build_faults();
std::vector<Fault> limit_faults();
std::vector<Fault> disk_faults();
std::vector<Fault> network_faults();
std::vector<Fault> site_faults();

// The mask variable that this name is a slip of the pen for.
std::optional<std::string_view> misspelt_mask(std::string_view name);

std::span<const Fault> all_faults();
const Fault* find_fault(std::string_view id);
Finding make_finding(const Fault& fault, Sighting sighting);
std::size_t count(const std::vector<Finding>& findings, Severity severity);
// Every check's finding, worst first. A check that fails becomes a note, and the others go on.
std::vector<Finding> examine(const Scene& scene);

}  // namespace gpuden::diagnose
