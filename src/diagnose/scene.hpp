#pragma once

#include "grant/grant.hpp"
#include "host/file_probe.hpp"
#include "host/vendor.hpp"
#include "sys/environment.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {

using Version = std::vector<int>;
// The first dotted number, such as 535.104.05. Empty if there is none.
Version find_version(std::string_view text);
std::string to_text(const Version& version);

// What the dynamic loader makes of a library's name.
struct LoadedLibrary {
  std::optional<std::string> path;  // with links resolved
  bool is_cuda_stub = false;
  std::string error;
};

// Everything that a check may look at.
struct Scene {
  host::Machine& machine;
  const host::Host& host;
  const sys::Environment& environment;
  const grant::Grant& grant;
  std::optional<sys::Error> grant_problem;
  std::optional<std::string> fence_refusal;
  std::vector<host::GpuIndex> leased;
  Strings unanswered;  // files that the driver did not give in time
  std::string clue;    // the line of a log that has raised the suspicion, if one has

  [[nodiscard]] std::optional<std::string> variable(std::string_view name) const {
    return sys::lookup_filled(environment, name);
  }
  [[nodiscard]] bool exists(const std::string& path) const {
    return machine.access(path) != host::Access::absent;
  }
  [[nodiscard]] std::string text(const std::string& path) const { return machine.read(path).value_or(""); }
  // The lines of a probe's answer. None if it gives none, as in a snapshot of an earlier release.
  [[nodiscard]] Strings ask(host::Probe probe, const std::string& argument = "") const;
  [[nodiscard]] std::optional<host::FileFacts> facts(const std::string& path) const;
  // Throws if loading it crashes or hangs.
  [[nodiscard]] LoadedLibrary library(const std::string& name) const;
  [[nodiscard]] Version driver_version() const;
  [[nodiscard]] bool has_nvidia() const { return host.has(host::kNvidiaName); }
  // The main vendor's GPUs that its runtime would show the caller, and the masks that decide it.
  [[nodiscard]] std::optional<host::MaskReading> mask() const;
  [[nodiscard]] std::vector<host::GpuIndex> visible() const;
};

// "Xorg (pid 812)" for each running process with one of these names.
Strings find_processes(host::Machine& machine, std::string_view names);
// "GPU 0 (TITAN V, 0000:1a:00.0)"
std::string describe(const host::Gpu& gpu);

}  // namespace gpuden::diagnose
