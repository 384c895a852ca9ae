#include "config/settings.hpp"

#include <pwd.h>
#include <unistd.h>

#include "config/settings_reader.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {
namespace {

void add_time_rules(Settings& settings, const Reader& reader, const toml::table& root) {
  const auto read = [&](std::string_view key, std::optional<sys::Duration>& setting) {
    const auto* node = reader.sites_own(root, key);
    if (node == nullptr) return;
    setting = reader.length(*node, key);
    settings.places[std::string(key)] = reader.place_of(key);
  };
  read("max_time", settings.max_time);
  read("protected_time", settings.protected_time);
  read("short_time", settings.short_time);
  read("default_time", settings.default_time);
  read("max_reservation", settings.max_reservation);
  read("idle_limit", settings.idle_limit);
  if (const auto* drains = reader.sites_own(root, "drain")) {
    sys::append(settings.drains, reader.drains(*drains));
  }
}

void add_gpu_limits(Settings& settings, const Reader& reader, const toml::table& root) {
  const auto read = [&](std::string_view key, int least, auto& setting) {
    const auto* node = reader.sites_own(root, key);
    if (node == nullptr) return;
    setting = reader.gpu_count(*node, key, least);
    settings.places[std::string(key)] = reader.place_of(key);
  };
  read("max_gpus_per_user", 1, settings.max_gpus_per_user);
  read("short_gpus", 0, settings.short_gpus);
}

std::optional<uid_t> find_user(const std::string& name) {
  const passwd* account = getpwnam(name.c_str());
  return account != nullptr ? account->pw_uid : sys::to_number<uid_t>(name);
}

void add_user_rule(Settings& settings, const Reader& reader, const toml::key& key, const toml::table& entry) {
  const std::string name(key.str());
  for (const auto& [inner, value] : entry) {
    if (value.is_table())
      reader.fail(inner.source(), "a user's name with a dot needs quotes", R"(write it like [user."a.b"])");
  }
  reader.allow_only(entry, {"weight", "max_gpus", "max_time", "until"});
  if (const auto* until = entry.get("until")) {
    const time_t end = reader.end_of_day(*until);
    if (end <= time(nullptr)) return;
    settings.next_lapse = std::min(end, settings.next_lapse.value_or(end));
  }
  const auto uid = find_user(name);
  if (!uid && settings.unknown_users == UnknownUsers::skip) return;
  if (!uid)
    reader.fail(key.source(), format("there is no user '{}'", name),
                "give a login name or a uid, or remove the section");

  UserRule& rule = settings.users[*uid];
  const auto place_of = [&](std::string_view setting) {
    return reader.place_of(format("{} of [user.{}]", setting, name));
  };
  if (const auto* node = entry.get("weight")) rule.weight = reader.weight(*node);
  if (const auto* node = entry.get("max_gpus"))
    rule.gpus = {reader.gpu_count(*node, "max_gpus", 1), place_of("max_gpus")};
  if (const auto* node = entry.get("max_time"))
    rule.time = {reader.length(*node, "max_time"), place_of("max_time")};
}

Strings sites_files() {
  Strings files{"/etc/gpuden.toml"};
  for (const auto& name : sys::list_directory("/etc/gpuden.d")) {
    if (name.ends_with(".toml") && !name.starts_with('.')) files.push_back("/etc/gpuden.d/" + name);
  }
  std::sort(files.begin() + 1, files.end());
  files.emplace_back(kDrainWhileRestoring);
  return files;
}

std::optional<std::string> users_file(const sys::Environment& environment) {
  if (const auto folder = sys::lookup_filled(environment, "XDG_CONFIG_HOME"))
    return *folder + "/gpuden/config.toml";
  if (const auto home = sys::lookup_filled(environment, "HOME")) return *home + "/.config/gpuden/config.toml";
  return std::nullopt;
}

}  // namespace

std::string Settings::place_of(const std::string& key) const {
  const auto found = places.find(key);
  return found == places.end() ? key : found->second;
}

UserRule Settings::rule_of(uid_t uid) const {
  const auto found = users.find(uid);
  UserRule rule = found == users.end() ? UserRule{} : found->second;
  if (!rule.gpus && max_gpus_per_user) rule.gpus = {*max_gpus_per_user, place_of("max_gpus_per_user"), true};
  if (!rule.time && max_time) rule.time = {*max_time, place_of("max_time"), true};
  return rule;
}

void add_settings(Settings& settings, std::string_view text, const std::string& file, bool is_sites) {
  const Reader reader(file, is_sites, settings.warnings);
  const toml::table root = reader.parse(text);
  reader.allow_only(root, {"exclude",        "max_gpus_per_user",
                           "order",          "ignore_programs",
                           "uncounted_gpus", "queue",
                           "condor",         "hook",
                           "drain",          "max_time",
                           "default_time",   "max_reservation",
                           "idle_limit",     "hosts",
                           "mem_per_gpu",    "keep_jobs",
                           "fence",          "video_users",
                           "protected_time", "short_gpus",
                           "short_time",     "user"});
  add_time_rules(settings, reader, root);
  if (const auto* exclude = root.get("exclude")) {
    for (auto& selector : reader.selectors(*exclude, "exclude"))
      settings.exclude.push_back({std::move(selector), file, is_sites});
  }
  if (const auto* programs = reader.sites_own(root, "ignore_programs")) {
    sys::append(settings.ignore_programs, reader.program_names(*programs));
  }
  if (const auto* users = reader.sites_own(root, "video_users")) {
    sys::append(settings.video_users, reader.user_names(*users));
  }
  if (const auto* uncounted = reader.sites_own(root, "uncounted_gpus"))
    settings.uncounted_gpus = reader.uncounted_gpus(*uncounted);
  if (const auto* fence = root.get("fence")) settings.fence = reader.fence(*fence);
  if (const auto* hosts = root.get("hosts")) settings.hosts = reader.host_names(*hosts);
  if (const auto* length = reader.users_own(root, "keep_jobs"))
    settings.keep_jobs = reader.length(*length, "keep_jobs");
  if (const auto* memory = reader.sites_own(root, "mem_per_gpu"))
    settings.memory_per_gpu = reader.memory_per_gpu(*memory);
  if (const auto* order = reader.sites_own(root, "order")) settings.order = reader.order(*order);
  add_gpu_limits(settings, reader, root);
  for (const auto& [name, node] : reader.table(reader.sites_own(root, "user"), "user"))
    add_user_rule(settings, reader, name, reader.table(&node, format("user.{}", name.str())));
  for (const auto& [queue, node] : reader.table(root.get("queue"), "queue")) {
    const toml::table& rule = reader.table(&node, format("queue.{}", queue.str()));
    reader.allow_only(rule, {"gpus"});
    if (const auto* gpus = rule.get("gpus"))
      settings.queues.push_back({std::string(queue.str()), reader.selectors(*gpus, "gpus"), file});
  }
  const toml::table& condor = reader.table(root.get("condor"), "condor");
  reader.allow_only(condor, {"slot_is_gpu"});
  settings.slot_is_gpu = reader.is_true(condor, "slot_is_gpu") || settings.slot_is_gpu;

  const toml::table& hook = reader.table(root.get("hook"), "hook");
  reader.allow_only(hook, {"fence", "wait"});
  if (!is_sites && !hook.empty())
    reader.fail(hook.source(), "[hook] is the site's to set", "remove it from this file");
  settings.hook_fence = reader.is_true(hook, "fence") || settings.hook_fence;
  if (const auto* wait = hook.get("wait")) settings.hook_wait = reader.duration(*wait);
}

std::vector<SettingsFile> read_settings_files(const sys::Environment& environment) {
  std::vector<SettingsFile> files;
  const auto read = [&](const std::string& path, bool is_sites) {
    if (auto text = sys::read_user_file(path)) files.push_back({path, std::move(*text), is_sites});
  };
  for (const auto& path : sites_files()) read(path, true);
  if (const auto path = users_file(environment)) read(*path, false);
  return files;
}

Settings parse_settings(std::vector<SettingsFile> files, UnknownUsers unknown_users) {
  Settings settings{.user = geteuid(), .unknown_users = unknown_users};
  for (const auto& file : files) add_settings(settings, file.text, file.path, file.is_sites);
  settings.files = std::move(files);
  return settings;
}

Settings load_settings(const sys::Environment& environment) {
  return parse_settings(read_settings_files(environment));
}

}  // namespace gpuden::config
