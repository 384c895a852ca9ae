#include "host/recorded_machine.hpp"

#include <array>
#include <set>

namespace gpuden::host {
namespace {

template <typename Key, typename Value>
std::optional<Value> answer(const std::map<Key, Value>& answers, const Key& question) {
  const auto found = answers.find(question);
  return found == answers.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::optional<std::string> RecordedMachine::read(const std::string& path) { return answer(files, path); }
std::optional<std::string> RecordedMachine::link(const std::string& path) { return answer(links, path); }
Access RecordedMachine::access(const std::string& path) {
  return answer(devices, path).value_or(Access::absent);
}

std::optional<std::string> RecordedMachine::ask(Probe probe, const std::string& argument) {
  return answer(reports, key_of(probe, argument));
}

std::string RecordedMachine::key_of(Probe probe, const std::string& argument) {
  constexpr std::array kNames{"nvml",       "cuda_order", "program",    "library",       "file",
                              "file_start", "processes",  "xorg_log",   "kernel_module", "kernel_option",
                              "umask",      "pbs_log",    "gpu_health", "kernel_xids",   "cuda_libraries",
                              "on_path",    "limits",     "storage",    "listeners",     "route",
                              "libc",       "fence"};
  const std::string name = kNames.at(static_cast<std::size_t>(probe));
  // NVML's one report is about every GPU.
  return probe == Probe::nvml || argument.empty() ? name : name + " " + argument;
}

Strings RecordedMachine::list(const std::string& path) {
  if (auto listed = answer(folders, path)) return *listed;
  const std::string folder = path.ends_with('/') ? path : path + "/";
  std::set<std::string> names;
  const auto add_names = [&](const auto& answers) {
    for (const auto& [entry, value] : answers) {
      if (entry.starts_with(folder))
        names.insert(entry.substr(folder.size(), entry.find('/', folder.size()) - folder.size()));
    }
  };
  add_names(files);
  add_names(links);
  add_names(devices);
  return {names.begin(), names.end()};
}

}  // namespace gpuden::host
