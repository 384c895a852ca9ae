#include "admin/drain.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "config/calendar.hpp"
#include "plan/need.hpp"
#include "queue/peers.hpp"
#include "state/observation.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/json.hpp"
#include "sys/text.hpp"

namespace gpuden::admin {
namespace {

using Drains = std::vector<config::Drain>;

constexpr const char* kFolder = "/etc/gpuden.d";
constexpr const char* kFile = "/etc/gpuden.d/drain.toml";

// Two admins at once must not undo each other's change.
sys::Fd lock_folder() {
  if (geteuid() != 0) throw sys::Error("only root can drain GPUs, or undo that", "use sudo");
  umask(S_IWGRP | S_IWOTH);  // everyone must be able to read it
  sys::make_folder(kFolder, 0755);
  sys::Fd lock = sys::open_file("/etc/gpuden.d/.drain.lock", O_RDWR | O_CREAT, 0600);
  if (!lock || flock(lock.get(), LOCK_EX) != 0) sys::throw_errno(format("write in {}", kFolder));
  return lock;
}

Drains read_drains() {
  config::Settings own;
  config::add_settings(own, sys::read_user_file(kFile).value_or(""), kFile, true);
  return own.drains;
}

// TOML reads JSON's strings and lists. toml++'s own writer would make the binary need libm.
std::string to_toml(const Drains& drains) {
  std::string text = "# Written by `gpuden drain`. `gpuden drain --undo` removes it.\n";
  for (const auto& [gpus, note, is_rest_of_host, from] : drains) {
    text += format("\n[[drain]]\nnote = {}\n", Json(sys::printable(note)).dump());
    if (is_rest_of_host) text += "rest_of_host = true\n";
    if (from) text += format("from = {}  # {}\n", *from, config::format_time(*from));
    if (!gpus) continue;
    Json names = Json::array();
    for (const auto& gpu : *gpus) names.push_back(gpu.text);
    text += format("gpus = {}\n", names.dump());
  }
  return text;
}

void write_drains(const Drains& drains) {
  if (drains.empty()) {
    if (unlink(kFile) != 0 && errno != ENOENT) sys::throw_errno(format("remove {}", kFile));
    return;
  }
  sys::replace_file(kFile, to_toml(drains));
}

host::Host find_host(const std::vector<config::Selector>& named) {
  host::LiveMachine machine;
  host::Host host = state::observe_host(machine).host;
  for (const auto& selector : named) {
    const auto is_it = [&](const host::Gpu& gpu) { return gpu.matches(selector); };
    if (std::ranges::none_of(host.gpus, is_it))
      throw sys::Error(format("there is no GPU '{}'", selector.text), "`gpuden status` lists them");
  }
  return host;
}

std::vector<config::Selector> name_all(const host::Host& host,
                                       const std::function<bool(const host::Gpu&)>& is_wanted) {
  std::vector<config::Selector> names;
  for (const auto& gpu : host.gpus) {
    if (is_wanted(gpu)) names.push_back(gpu.lasting_name());
  }
  return names;
}

Strings find_obstacles(const state::Observation& seen, const config::Drain& named) {
  if (seen.settings.drains.empty()) throw sys::Error("the drain has been undone");
  Strings keys;
  Strings obstacles;
  for (const host::Gpu& gpu : seen.host.gpus) {
    if (!plan::is_drained_by(gpu, named)) continue;
    keys.push_back(gpu.key());
    if (plan::find_drain(gpu, seen.settings) != nullptr) continue;
    if (plan::find_next_drain(gpu, seen.settings) == nullptr) throw sys::Error("the drain has been undone");
    obstacles = {"the drain's time"};
  }
  for (const ledger::Holder& holder :
       ledger::read_contents({.gpus = keys, .detail = ledger::Detail::for_queue}).holders) {
    const auto user = holder.user();
    if (sys::overlap(holder.job.gpus, keys) && !holder.job.info.gpu_pool.outer_job())
      obstacles.push_back(format("{} of {}", holder.is_anonymous() ? "a lease" : holder.job.info.id,
                                 user ? sys::user_name(*user) : "someone"));
  }
  return obstacles;
}

// A broken card that was drained by itself must stay so when the whole host's maintenance is over.
Undone undo_widest_drain() {
  Drains drains = read_drains();
  if (drains.empty()) return Undone::nothing;
  const bool was_host_drained = std::erase_if(drains, std::mem_fn(&config::Drain::is_hosts)) > 0;
  if (!was_host_drained) drains.clear();
  write_drains(drains);
  return drains.empty() ? Undone::all : Undone::all_but_single_gpus;
}

}  // namespace

void drain(const std::vector<config::Selector>& gpus, const std::string& note, std::optional<time_t> from) {
  const sys::Fd lock = lock_folder();
  Drains drains = read_drains();
  if (gpus.empty()) {
    // One for later must not end the present one.
    std::erase_if(drains,
                  [&](const config::Drain& each) { return each.is_hosts() && each.has_begun() == !from; });
    drains.push_back({.note = note, .from = from});
  } else {
    const config::Drain named{gpus};
    const auto is_named = [&](const host::Gpu& gpu) { return plan::is_drained_by(gpu, named); };
    drains.push_back({name_all(find_host(gpus), is_named), note, false, from});
  }
  write_drains(drains);
  queue::tell_all_of_change();
}

void await_empty(const std::vector<config::Selector>& gpus,
                 const std::function<void(const std::string&)>& tell) {
  const config::Drain named{gpus.empty() ? std::nullopt : std::optional(gpus)};
  std::string told;
  // A job that had looked at the settings just before may still be taking its lease.
  for (int empty_looks = 0; empty_looks < 2; sys::sleep_for(500ms)) {
    host::LiveMachine machine;
    const state::Observation seen = state::observe_host(machine);
    const std::string obstacles = sys::join(find_obstacles(seen, named), ", ");
    empty_looks = obstacles.empty() ? empty_looks + 1 : 0;
    if (!obstacles.empty() && std::exchange(told, obstacles) != obstacles) tell("waiting for " + obstacles);
  }
}

Undone undo_drain(const std::vector<config::Selector>& gpus) {
  const sys::Fd lock = lock_folder();
  if (gpus.empty()) return undo_widest_drain();
  const host::Host host = find_host(gpus);
  const config::Drain undone{gpus};
  bool was_drained = false;
  Drains rest;
  for (const config::Drain& before : read_drains()) {
    auto still = name_all(host, [&](const host::Gpu& gpu) {
      if (!plan::is_drained_by(gpu, before)) return false;
      was_drained = was_drained || plan::is_drained_by(gpu, undone);
      return !plan::is_drained_by(gpu, undone);
    });
    // A card that is missing just now stays drained.
    for (const auto& name : before.gpus.value_or(std::vector<config::Selector>{})) {
      const auto is_it = [&](const host::Gpu& gpu) { return gpu.falls_under(name); };
      if (std::ranges::none_of(host.gpus, is_it)) still.push_back(name);
    }
    if (!still.empty()) rest.push_back({std::move(still), before.note, before.is_hosts(), before.from});
  }
  write_drains(rest);
  return was_drained ? Undone::all : Undone::nothing;
}

}  // namespace gpuden::admin
