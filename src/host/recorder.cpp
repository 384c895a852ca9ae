#include "host/recorder.hpp"

namespace gpuden::host {

std::optional<std::string> Recorder::read(const std::string& path) {
  if (auto known = recording_.read(path)) return known;
  auto text = path.starts_with("/proc/driver/") ? live_.read_from_driver({path}).front() : live_.read(path);
  if (text) recording_.files[path] = *text;
  return text;
}

std::optional<std::string> Recorder::read_document(const std::string& path) {
  auto text = live_.read_document(path);
  if (text) recording_.files[path] = *text;
  return text;
}

Strings Recorder::list(const std::string& path) {
  auto names = live_.list(path);
  if (!names.empty()) recording_.folders[path] = names;
  return names;
}

std::optional<std::string> Recorder::link(const std::string& path) {
  auto target = live_.link(path);
  if (target) recording_.links[path] = *target;
  return target;
}

Access Recorder::access(const std::string& path) {
  const Access access = live_.access(path);
  if (access != Access::absent) recording_.devices[path] = access;
  return access;
}

std::optional<std::string> Recorder::ask(Probe probe, const std::string& argument) {
  const std::string key = RecordedMachine::key_of(probe, argument);
  if (probe != Probe::nvml && recording_.reports.contains(key)) return recording_.reports[key];
  auto answer = live_.ask(probe, argument);
  if (answer) recording_.reports[key] = *answer;
  return answer;
}

}  // namespace gpuden::host
