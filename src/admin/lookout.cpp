#include "admin/lookout.hpp"

#include <sys/socket.h>

#include "admin/memory_caps.hpp"
#include "guard/protocol.hpp"
#include "site/guard.hpp"
#include "state/observation.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/json.hpp"
#include "sys/text.hpp"

namespace gpuden::admin {
namespace {

constexpr int kListener = 3;
constexpr sys::Duration kBetweenGlances = 2s;
// For what a glance does not show: a display, or MIG instances.
constexpr sys::Duration kBetweenSurveys = 1min;

// What is cheap to read, and changes when the rules may have to.
Strings glance() {
  Strings signs = sys::list_directory("/dev");
  std::erase_if(signs, [](const std::string& name) { return !name.starts_with("nvidia"); });
  for (const char* folder : {"/dev/dri", "/proc/driver/nvidia/gpus"}) {
    sys::append(signs, sys::list_directory(folder));
  }
  try {
    for (config::SettingsFile& file : config::read_settings_files({})) signs.push_back(std::move(file.text));
  } catch (const sys::Error& error) {
    signs.emplace_back(error.what());
  }
  return signs;
}

void save_settings(const config::Settings& settings) {
  Json files = Json::object();
  for (const config::SettingsFile& file : settings.files) files[file.path] = file.text;
  const std::string text = to_text(files);
  if (sys::read_file(site::kLastGoodSettings) != text) sys::replace_file(site::kLastGoodSettings, text);
}

// Without any, the defaults guard every GPU.
config::Settings recall_settings() {
  const Json saved = Json::parse(sys::read_file(site::kLastGoodSettings).value_or(""), nullptr, false);
  std::vector<config::SettingsFile> files;
  for (const auto& [path, text] : saved.items()) {
    if (text.is_string()) files.push_back({path, text.get<std::string>(), true});
  }
  // Early in a boot, the directory of users may not answer yet.
  return config::parse_settings(std::move(files), config::UnknownUsers::skip);
}

config::Settings load_last_good_settings(const Complain& complain) {
  std::optional<config::Settings> settings;
  try {
    settings = config::load_settings({});
    save_settings(*settings);
  } catch (const sys::Error& error) {
    complain(error.what());
  }
  return settings ? std::move(*settings) : recall_settings();
}

// So that they are closed from the moment that the driver is back.
void keep_absent_gpus(guard::Rules& rules, const guard::Rules& before) {
  for (const guard::RuledGpu& gpu : before.gpus) {
    if (rules.find(gpu.key) == nullptr) rules.gpus.push_back(gpu);
  }
}

// One question to the driver serves all who wait, and it is asked after they came, so nobody gets old news.
// A sharer comes before it starts, so that its cap is in place by the time of the answer.
void serve_visitors(MemoryCaps& caps) {
  constexpr std::size_t kMostAtOnce = 256;
  std::vector<sys::Fd> visitors;
  while (visitors.size() < kMostAtOnce && sys::is_readable(kListener))
    visitors.emplace_back(accept4(kListener, nullptr, nullptr, SOCK_CLOEXEC));
  caps.apply_new();
  const std::string cards = sys::join(sys::list_directory("/proc/driver/nvidia/gpus"), " ");
  host::LiveMachine machine;
  machine.leave_driver_unloaded();
  const std::string report = machine.ask(host::Probe::nvml, cards).value_or("");
  for (const sys::Fd& visitor : visitors)
    send(visitor.get(), report.data(), report.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace

void write_guard_rules(const Complain& complain) {
  const auto before = sys::read_file(guard::kRulesFile);
  host::LiveMachine machine;
  // Some hosts load it on first use, which the first survey of a boot has to be.
  if (before) machine.leave_driver_unloaded();
  const state::Observation seen =
      state::with_usage(state::observe_host(machine, {}, load_last_good_settings(complain)));
  guard::Rules rules = site::make_guard_rules(machine, seen.host, seen.settings);
  if (before && !host::is_nvidia_driver_loaded()) keep_absent_gpus(rules, guard::decode_rules(*before));
  sys::replace_file(guard::kRulesFile, guard::encode(rules));
}

void keep_lookout(const Complain& complain) {
  decltype(glance()) last_glance;
  MemoryCaps caps;
  sys::Time next_survey = sys::Clock::now();
  while (true) {
    try {
      const bool has_changed = std::exchange(last_glance, glance()) != last_glance;
      if (has_changed || sys::passed(next_survey)) {
        next_survey = sys::from_now(kBetweenSurveys);
        write_guard_rules(complain);
      }
    } catch (const sys::Error& error) {
      complain(error.what());  // the last good rules stay
    }
    if (sys::await_readable(kListener, sys::from_now(kBetweenGlances))) serve_visitors(caps);
  }
}

}  // namespace gpuden::admin
