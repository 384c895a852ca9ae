#pragma once

#include "host/recorded_machine.hpp"
#include "sys/text.hpp"

namespace gpuden::host {

// The live machine, asked with care: the driver's files are read in a child with a deadline, and each answer
// is kept, so that it is asked only once and can be saved.
class Recorder final : public Machine {
 public:
  std::optional<std::string> read(const std::string& path) override;
  std::optional<std::string> read_document(const std::string& path) override;
  std::string name() override { return live_.name(); }
  bool is_guarded() override { return live_.is_guarded(); }
  Strings list(const std::string& path) override;
  std::optional<std::string> link(const std::string& path) override;
  Access access(const std::string& path) override;
  std::vector<int> allowed_cpus() override { return recording_.cpus = live_.allowed_cpus(); }
  std::optional<std::string> ask(Probe probe, const std::string& argument) override;

  [[nodiscard]] const RecordedMachine& recording() const { return recording_; }
  [[nodiscard]] Strings unanswered() const override { return live_.unanswered(); }

 private:
  LiveMachine live_;
  RecordedMachine recording_;
};

}  // namespace gpuden::host
