#pragma once

#include <span>

#include "diagnose/scene.hpp"

namespace gpuden::diagnose {

enum class Severity { error, warning, note };

// How strongly a message points to its fault. A specific message outranks a general one in the same log.
enum class Weight { vague, general, specific, decisive };

// Words in a log. Only letters, digits and slashes are compared, in any letter case. Lists are split at "|".
struct Sign {
  Weight weight;
  std::string_view phrases;  // each of at least 11 characters, spelt as it is printed
  std::string_view with;     // one of these must be on the same line or the next
  std::string_view unless;   // none of these may be on the same line
  std::string_view rivals;   // other faults that print the same
  bool (*confirm)(std::string_view text_from_there) = nullptr;
};

// What a check saw. Empty advice leaves the fault's own.
struct Sighting {
  Severity severity;
  std::string summary;
  std::vector<std::string> evidence;
  std::string user;
  std::string admin;
};
using Verdict = std::optional<Sighting>;

struct Fault {
  std::string_view id;
  std::string_view title;
  std::string_view proof;  // what shows it on the machine, and so tells it from its rivals
  std::string_view user;
  std::string_view admin;
  std::vector<Sign> signs;
  Verdict (*check)(const Scene&) = nullptr;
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
