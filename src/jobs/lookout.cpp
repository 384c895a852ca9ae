#include "jobs/lookout.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include "guard/protocol.hpp"
#include "site/guard.hpp"
#include "state/observation.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/text.hpp"

namespace gpuden::jobs {
namespace {

using namespace std::chrono_literals;

constexpr int kListener = 3;
constexpr sys::Duration kBetweenGlances = 2s;
// For what a glance does not show: a display, or MIG instances.
constexpr sys::Duration kBetweenSurveys = 1min;

// What is cheap to read, and changes when the rules may have to.
std::pair<std::vector<config::SettingsFile>, std::vector<std::string>> glance() {
  std::vector<std::string> nodes = sys::list_directory("/dev");
  std::erase_if(nodes, [](const std::string& name) { return !name.starts_with("nvidia"); });
  for (auto& name : sys::list_directory("/dev/dri")) nodes.push_back(std::move(name));
  return {config::read_settings_files({}), nodes};
}

// One question to the driver serves all who wait, and it is asked after they came, so nobody gets old news.
void serve_visitors() {
  constexpr std::size_t kMostAtOnce = 256;
  std::vector<sys::Fd> visitors;
  while (visitors.size() < kMostAtOnce && sys::is_readable(kListener))
    visitors.emplace_back(accept4(kListener, nullptr, nullptr, SOCK_CLOEXEC));
  const std::string cards = sys::join(sys::list_directory("/proc/driver/nvidia/gpus"), " ");
  const std::string report = host::LiveMachine().ask(host::Probe::nvml, cards).value_or("");
  for (const sys::Fd& visitor : visitors)
    send(visitor.get(), report.data(), report.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace

guard::Rules survey_for_guard() {
  host::LiveMachine machine;
  const state::Observation seen =
      state::with_usage(state::observe_host(machine, {}, config::load_settings({})));
  return site::make_guard_rules(machine, seen.host, seen.settings);
}

void write_guard_rules() { sys::replace_file(guard::kRulesFile, guard::encode(survey_for_guard())); }

void keep_lookout(const std::function<void(std::string_view)>& complain) {
  decltype(glance()) last_glance;
  sys::Time next_survey = sys::Clock::now();
  while (true) {
    try {
      const bool has_changed = std::exchange(last_glance, glance()) != last_glance;
      if (has_changed || sys::passed(next_survey)) {
        next_survey = sys::Clock::now() + kBetweenSurveys;
        write_guard_rules();
      }
    } catch (const sys::Error& error) {
      complain(error.what());  // the last good rules stay
    }
    auto watched = sys::readable(kListener);
    if (sys::wait_for({&watched, 1}, sys::Clock::now() + kBetweenGlances)) serve_visitors();
  }
}

}  // namespace gpuden::jobs
