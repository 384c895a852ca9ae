#include "diagnose/scene.hpp"

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {

Version find_version(std::string_view text) {
  for (auto start = text.find_first_of("0123456789"); start != std::string_view::npos;) {
    const auto end = text.find_first_not_of("0123456789.", start);
    Version version;
    for (const auto part : sys::split(text.substr(start, end - start), '.')) {
      if (const auto number = sys::to_number<int>(part)) version.push_back(*number);
    }
    if (version.size() > 1) return version;
    start = text.find_first_of("0123456789", end);
  }
  return {};
}

std::string to_text(const Version& version) {
  Strings parts;
  for (const int part : version)
    parts.push_back(parts.size() == 2 ? format("{:02}", part) : std::to_string(part));
  return sys::join(parts, ".");
}

std::optional<host::FileFacts> Scene::facts(const std::string& path) const {
  return host::parse_file_facts(machine.ask(host::Probe::file, path).value_or(""));
}

Strings Scene::ask(host::Probe probe, const std::string& argument) const {
  const std::string answer = machine.ask(probe, argument).value_or("");
  const auto lines = sys::lines_in(sys::trim(answer));
  return {lines.begin(), lines.end()};
}

LoadedLibrary Scene::library(const std::string& name) const {
  const auto answer = machine.ask(host::Probe::library, name);
  if (!answer) throw sys::Error(format("loading {} crashed or hung", name));
  const auto lines = sys::lines_in(*answer);
  if (lines.size() < 2 || lines[0] == "error")
    return {.error = std::string(lines.size() < 2 ? "" : lines[1])};
  return {.path = std::string(lines[1]), .is_cuda_stub = lines[0] == "stub"};
}

Version Scene::driver_version() const {
  const std::string banner = text("/proc/driver/nvidia/version");
  return find_version(banner.substr(0, banner.find('\n')));
}

std::optional<host::MaskReading> Scene::mask() const {
  return host::vendor_named(host.main_vendor()).read_mask(machine, host, environment);
}

std::vector<host::GpuIndex> Scene::visible() const {
  const auto reading = mask();
  return reading ? reading->gpus : host.leasable(host.counted(host.main_vendor()));
}

Strings find_processes(host::Machine& machine, std::string_view names) {
  const std::string answer = machine.ask(host::Probe::processes, std::string(names)).value_or("");
  const auto lines = sys::lines_in(sys::trim(answer));
  return {lines.begin(), lines.end()};
}

std::string describe(const host::Gpu& gpu) {
  return format("GPU {} ({}, {})", config::number(gpu.index), gpu.short_name(), gpu.pci.text());
}

}  // namespace gpuden::diagnose
