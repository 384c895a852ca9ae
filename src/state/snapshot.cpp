#include "state/snapshot.hpp"

#include <unistd.h>

#include <array>
#include <cmath>

#include "diagnose/fault.hpp"
#include "host/cpus.hpp"
#include "host/recorder.hpp"
#include "host/survey.hpp"
#include "plan/threads.hpp"
#include "state/checkup.hpp"
#include "state/own_use.hpp"
#include "state/recorded_ledger.hpp"
#include "state/status_reading.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::state {
namespace {

constexpr int kVersion = 1;
constexpr std::array<std::string_view, 4> kAccessNames{"granted", "denied", "blocked", "absent"};

bool is_recorded(const std::string& name) {
  const auto names = sys::words(
      "GPU_DEVICE_ORDINAL HOME TMPDIR CUDA_DEVICE_ORDER CUDA_MPS_PIPE_DIRECTORY OCL_ICD_VENDORS "
      "OCL_ICD_FILENAMES "
      "OPENCL_VENDOR_PATH LOCAL_RANK CUDA_HOME XDG_CACHE_HOME MASTER_PORT NCCL_SOCKET_IFNAME NCCL_IB_HCA "
      "LOCAL_WORLD_SIZE OMPI_COMM_WORLD_LOCAL_RANK OMPI_COMM_WORLD_LOCAL_SIZE SLURM_LOCALID SLURM_NODEID "
      "SLURM_STEP_TASKS_PER_NODE SLURM_GPUS_ON_NODE PMI_LOCAL_RANK PMI_LOCAL_SIZE PALS_LOCAL_RANKID "
      "PALS_LOCAL_SIZE FLUX_TASK_LOCAL_ID FLUX_JOB_SIZE FLUX_JOB_NNODES");
  return sys::contains(names, name) || name.ends_with("_VISIBLE_DEVICES") || name.starts_with("ZE_") ||
         plan::is_thread_variable(name) || diagnose::misspelt_mask(name);
}

// The grant is saved as it was resolved, so the scheduler's files, which name users and hosts, are not
// needed.
bool is_hosts_own(std::string_view path) {
  const auto folders = sys::words(
      "/dev/ /.dockerenv /proc/device-tree/ /proc/meminfo /usr/bin/ /proc/driver/ /proc/devices "
      "/proc/self/cgroup /sys/ /etc/X11/ "
      "/etc/xorg.conf /etc/pbs.conf /usr/share/X11/");
  return path.ends_with(".icd") || path.ends_with("/comm") ||
         std::ranges::any_of(folders, [&](auto folder) { return path.starts_with(folder); });
}

std::string without_authors(const std::string& path, const std::string& text) {
  if (path.ends_with("nvidia/version")) return text.substr(0, text.find_first_of("(\n")) + "\n";
  if (!path.ends_with(".conf")) return text;
  Strings lines;
  for (const auto line : sys::lines_in(text)) {
    const bool may_name_hosts = path == "/etc/pbs.conf" && !sys::has_part(line, "_HOME=");
    if (!may_name_hosts) lines.emplace_back(line.substr(0, line.find('#')));
  }
  return sys::join(lines, "\n");
}

// Paths are changed alike in keys and values, so that a replay still finds them.
std::string anonymous(std::string_view text, const std::string& host_name) {
  const std::string user = geteuid() == 0 ? "" : sys::user_name(geteuid());
  const std::string host = host_name.substr(0, host_name.find('.'));
  const std::string plain = host == host_name ? std::string(text) : sys::replace_all(text, host_name, host);
  const auto in_word = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-';
  };
  std::string result;
  for (auto at = plain.begin(); at != plain.end();) {
    const auto end = result.ends_with("/home/")
                         ? std::find_first_of(at, plain.end(), std::begin("/:\"\\"), std::end("/:\"\\"))
                         : std::find_if_not(at, plain.end(), in_word);
    const std::string word(at, end == at ? at + 1 : end);
    const bool in_path = !result.empty() && sys::contains(std::string_view("/._@"), result.back()) &&
                         !sys::is_one_of(word, "nvidia cuda dev cpu");
    const bool is_user =
        (in_path && word == user) || (result.ends_with("/home/") && end != at && word[0] != '.');
    result += is_user ? "someone" : (in_path && word == host ? "somewhere" : word);
    at += std::ssize(word);
  }
  return result;
}

Json describe_grant(const grant::Grant& grant) {
  Json limits = Json::array();
  for (const auto& limit : grant.limits) limits.push_back(limit.gpus);
  return {{"in_job", !grant.source.empty()},
          {"batch", !grant.key.empty()},
          {"limits", limits},
          {"gpu_count", or_null(grant.gpu_count)},
          {"cpus", or_null(grant.cpus)},
          {"mask_counts", grant.mask_role != grant::MaskRole::superseded}};
}

grant::Grant read_grant(const Json& saved, const host::Host& host) {
  grant::Grant grant{.source = saved.value("in_job", false) ? "the recorded job" : "",
                     .key = saved.value("batch", false) ? "recorded" : ""};
  for (const auto& gpus : saved.value("limits", Json::array())) {
    auto& limit =
        grant.limits.emplace_back(grant::Limit{gpus.get<grant::Gpus>(), "the recorded job's grant"});
    std::erase_if(limit.gpus,
                  [&](auto index) { return static_cast<std::size_t>(index) >= host.gpus.size(); });
  }
  if (saved.value("gpu_count", Json()).is_number())
    grant.gpu_count = std::max(0, saved["gpu_count"].get<int>());
  if (saved.value("cpus", Json()).is_number()) grant.cpus = std::max(1, saved["cpus"].get<int>());
  if (!saved.value("mask_counts", true)) grant.mask_role = grant::MaskRole::superseded;
  return grant;
}

void read_machine(const Json& saved, host::RecordedMachine& machine) {
  const auto load = [&](const char* key, auto& target) { saved.value(key, Json::object()).get_to(target); };
  load("files", machine.files);
  load("folders", machine.folders);
  load("links", machine.links);
  load("probes", machine.reports);
  machine.cpus = saved.value("cpus", machine.cpus);
  std::map<std::string, std::string> access;
  load("access", access);
  for (const auto& [path, name] : access) {
    const auto position =
        std::find(kAccessNames.begin(), kAccessNames.end() - 1, name) - kAccessNames.begin();
    machine.devices[path] = static_cast<host::Access>(position);
  }
}

// Lengths are text, since a snapshot's numbers are small.
using Length = std::optional<sys::Duration> config::Settings::*;
constexpr std::array<std::pair<const char*, Length>, 4> kLengths{
    {{"max_time", &config::Settings::max_time},
     {"default_time", &config::Settings::default_time},
     {"short_time", &config::Settings::short_time},
     {"protected_time", &config::Settings::protected_time}}};

config::Settings read_settings(const Json& saved) {
  config::Settings settings{.ignore_programs = saved.value("ignore_programs", Strings{})};
  for (const auto& text : saved.value("exclude", Strings{})) {
    for (auto& selector : config::parse_selector(text))
      settings.exclude.push_back({std::move(selector), "the recorded settings"});
  }
  const Json limit = saved.value("max_gpus_per_user", Json());
  if (!limit.is_null()) settings.max_gpus_per_user = std::max(1, limit.get<int>());
  settings.short_gpus = saved.value("short_gpus", 0);
  if (saved.value("order", "fair") == "arrival") settings.order = config::QueueOrder::arrival;
  for (const auto& [key, length] : kLengths) {
    if (saved.contains(key)) settings.*length = config::parse_duration(saved.at(key).get<std::string>());
  }
  for (const auto& index : saved.value("drained", Strings{}))
    settings.drains.push_back({config::parse_gpu_ids(index)});
  return settings;
}

Observation read_observation(const Json& saved, host::RecordedMachine& machine) {
  read_machine(saved, machine);
  Observation seen =
      observe_host(machine, saved.value("environment", sys::Environment{}), read_settings(saved));
  ReplayedLedger ledger = replay_ledger(saved.value("ledger", Json::object()));
  seen.grant = read_grant(saved.value("grant", Json::object()), seen.host);
  seen.grant.gpu_pool = ledger.gpu_pool;
  seen.grant.cpu_pool = ledger.cpu_pool;
  seen.recording = {.ledger = std::move(ledger.contents),
                    .own_use = ledger.own_use,
                    .has_unusable_grant = saved.value("grant_unusable", false)};
  if (saved.value("fence_refusal", Json()).is_string())
    seen.recording->fence_refusal = saved["fence_refusal"];
  return seen;
}

Json describe_checkup(const Checkup& checkup, const host::RecordedMachine& recording) {
  const Observation& seen = checkup.seen;
  const ledger::Contents contents = read_contents(seen);
  // It names no user, so it has the limits of the one who records it as everyone's.
  const config::UserRule own = seen.settings.own_rule();
  Json saved{{"gpuden_snapshot", kVersion},
             {"cpus", recording.cpus},
             {"grant", describe_grant(seen.grant)},
             {"fence_refusal", or_null(checkup.fence_refusal)},
             {"grant_unusable", checkup.grant_problem.has_value()},
             {"ignore_programs", seen.settings.ignore_programs},
             {"max_gpus_per_user", own.gpus ? Json(own.gpus->value) : Json()},
             {"short_gpus", seen.settings.short_gpus},
             {"order", seen.settings.order == config::QueueOrder::fair ? "fair" : "arrival"},
             {"ledger", record_ledger(contents, OwnUse().measure(seen, contents.holders, {}), seen.grant)}};
  for (const auto& [key, length] : kLengths) {
    if (const auto value = seen.settings.*length) saved[key] = format("{}ms", *value / 1ms);
  }
  if (own.time) saved["max_time"] = format("{}ms", own.time->value / 1ms);
  for (const auto index : from_ledger_keys(seen.host, site_rules(seen).drained))
    saved["drained"].push_back(std::to_string(config::number(index)));
  for (const auto& rule : seen.settings.exclude) saved["exclude"].push_back(rule.selector.text);
  for (const auto& [name, value] : seen.environment) {
    if (is_recorded(name)) saved["environment"][name] = value;
  }
  for (const auto& [path, text] : recording.files) {
    if (is_hosts_own(path)) saved["files"][path] = without_authors(path, text);
  }
  for (auto [path, names] : recording.folders) {
    std::erase_if(names, [&, &folder = path](const std::string& name) {
      return folder == "/dev" && !name.starts_with("nvidia");
    });
    saved["folders"][path] = names;
  }
  saved["links"] = recording.links;
  const std::string temp = sys::lookup_filled(seen.environment, "TMPDIR").value_or("/tmp");
  for (const auto& [path, access] : recording.devices) {
    const bool is_checked =
        is_hosts_own(path) || path == "/proc/1" || path.starts_with(temp) || path.ends_with("/control");
    if (is_checked) saved["access"][path] = kAccessNames.at(static_cast<std::size_t>(access));
  }
  for (const auto& [key, answer] : recording.reports) {
    if (!key.starts_with("program")) saved["probes"][key] = answer;
  }
  return saved;
}

}  // namespace

Snapshot take_snapshot() {
  host::Recorder machine;
  const Checkup checkup = check_this_host(machine);
  // All that doctor, status and a dry run would ask, so that a replay has their answers.
  examine(checkup);
  host::Host host = checkup.seen.host;
  host::read_bridges(machine, host);
  host::read_near_cpus(machine, host, host.reachable());
  host::read_cores(machine, host.cpus);

  Snapshot snapshot{anonymous(to_text(describe_checkup(checkup, machine.recording())), host.name)};
  for (const auto& problem : {checkup.settings_problem, checkup.grant_problem}) {
    if (problem) snapshot.left_out.emplace_back(problem->what());
  }
  return snapshot;
}

Observation replay_snapshot(const std::string& path, host::RecordedMachine& machine) {
  const auto text = sys::read_user_file(path, 4 << 20);
  if (!text) throw sys::Error(format("there is no snapshot {}", path), "`gpuden snapshot > FILE` writes one");
  const auto keep_to_limits = [&](int depth, Json::parse_event_t /*event*/, Json& value) {
    if (value.is_number() && std::abs(value.get<double>()) > 1e6)
      throw sys::Error(format("{} has a number above the limit of a million", path));
    if (depth > 16) throw sys::Error(format("{} is nested deeper than a snapshot", path));
    return true;
  };
  try {
    const Json saved = Json::parse(*text, keep_to_limits);
    const int version = saved.at("gpuden_snapshot");
    if (version != kVersion)
      throw sys::Error(
          format("{} is a snapshot of version {}, and this gpuden reads {}", path, version, kVersion),
          "upgrade gpuden");
    return read_observation(saved, machine);
  } catch (const Json::exception& error) {
    throw sys::Error(format("{} is not a snapshot: {}", path, error.what()),
                     "`gpuden snapshot > FILE` writes one");
  }
}

}  // namespace gpuden::state
