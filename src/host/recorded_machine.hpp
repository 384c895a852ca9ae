#pragma once

#include <map>

#include "host/machine.hpp"
#include "sys/text.hpp"

namespace gpuden::host {

// A machine that exists only as answers. Whatever has no answer is absent.
class RecordedMachine final : public Machine {
 public:
  std::map<std::string, std::string> files;
  std::map<std::string, std::string> links;
  std::map<std::string, Access> devices;
  std::map<std::string, Strings> folders;      // one that is not here is listed from the paths above
  std::map<std::string, std::string> reports;  // by key_of()
  std::vector<int> cpus{0};

  // Snapshots store these, so they never change.
  static std::string key_of(Probe probe, const std::string& argument);

  std::optional<std::string> read(const std::string& path) override;
  std::optional<std::string> read_document(const std::string& path) override { return read(path); }
  std::string name() override { return "recorded"; }
  Strings list(const std::string& path) override;
  std::optional<std::string> link(const std::string& path) override;
  Access access(const std::string& path) override;
  std::vector<int> allowed_cpus() override { return cpus; }
  std::optional<std::string> ask(Probe probe, const std::string& argument) override;
};

}  // namespace gpuden::host
