#pragma once

#include <deque>

#include "render/phrases.hpp"
#include "sys/terminal.hpp"
#include "sys/text.hpp"

namespace gpuden::render {

// The screen of `status --watch`, which remembers each GPU's recent load.
class WatchScreen {
 public:
  static constexpr sys::Duration kPeriod = 2s;

  void add_sample(const HostStatus& host);
  // The host must have the last sample's GPUs.
  [[nodiscard]] std::string draw(const HostStatus& host, const Strings& unknowns,
                                 sys::TerminalSize size) const;

 private:
  [[nodiscard]] std::string gpu_table(const HostStatus& host, std::size_t width) const;

  std::map<std::optional<host::GpuIndex>, std::deque<std::optional<double>>> loads_;
};

// Each line is erased first: erasing after one that fills the screen would take its last character.
std::string fill_screen(std::string_view text, sys::TerminalSize size);

}  // namespace gpuden::render
