#include "config/settings.hpp"

#include <toml++/toml.h>

#include "config/host_names.hpp"
#include "config/units.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {
namespace {

class Reader {
 public:
  Reader(std::string file, bool is_sites, Strings& warnings)
      : file_(std::move(file)), is_sites_(is_sites), warnings_(warnings) {}

  [[nodiscard]] toml::table parse(std::string_view text) const {
    // toml++ bounds the nesting of brackets, but follows dotted keys as deep as the stack goes.
    if (std::ranges::count(text, '.') > 4096)
      throw sys::Error(file_ + " has more dots than the limit of 4096");
    try {
      return toml::parse(text);
    } catch (const toml::parse_error& error) {
      fail(error.source(), error.description(), "the file must be TOML, such as: exclude = [\"0\"]");
    }
  }

  // An ignored rule would hand out a GPU that someone meant to keep back, so a misspelt one is never silent.
  // In a site's file it is only a warning: that file serves every release on the host, and may be a later
  // one's.
  void allow_only(const toml::table& table, const std::vector<std::string_view>& known) const {
    for (const auto& [key, value] : table) {
      if (sys::contains(known, key.str())) continue;
      if (value.is_table() && known == std::vector<std::string_view>{"gpus"}) {
        fail(key.source(), "a queue's name with a dot needs quotes", R"(write it like [queue."all.q"])");
      }
      const std::string problem = format("unknown setting '{}'", key.str());
      const std::string help = format("the nearest known one is '{}'", sys::nearest(key.str(), known));
      if (!is_sites_) fail(key.source(), problem, help);
      warnings_.push_back(
          format("{}, line {}: ignoring the {}; {}", file_, key.source().begin.line, problem, help));
    }
  }

  // A user's file can only narrow, which these settings would not.
  [[nodiscard]] const toml::node* sites_own(const toml::table& table, std::string_view key) const {
    const toml::node* node = table.get(key);
    if (node != nullptr && !is_sites_)
      fail(node->source(), format("{} is the site's to set", key), "remove it from this file");
    return node;
  }

  // Only a warning, since an error in a site's file would stop every job.
  [[nodiscard]] const toml::node* users_own(const toml::table& table, std::string_view key) const {
    const toml::node* node = table.get(key);
    if (node == nullptr || !is_sites_) return node;
    warnings_.push_back(format("{}, line {}: ignoring {}, which is each user's to set", file_,
                               node->source().begin.line, key));
    return nullptr;
  }

  [[nodiscard]] Strings program_names(const toml::node& node) const {
    const char* example = R"(write it like ignore_programs = ["chrome"])";
    if (!node.is_array()) fail(node.source(), "'ignore_programs' must be a list", example);
    Strings names;
    for (const auto& item : *node.as_array()) {
      const std::string text = item.value_or(std::string());
      const auto name = sys::base_name(sys::trim(text));
      if (name.empty()) fail(item.source(), "an entry of 'ignore_programs' is no program's name", example);
      names.emplace_back(name);
    }
    return names;
  }

  [[nodiscard]] Strings user_names(const toml::node& node) const {
    const toml::array* list = node.as_array();
    if (list == nullptr || !(list->empty() || list->is_homogeneous<std::string>()))
      fail(node.source(), "'video_users' must be a list of login names",
           R"(write it like video_users = ["NAME"])");
    Strings names;
    for (const auto& item : *list) names.emplace_back(sys::trim(item.value_or(std::string_view())));
    return names;
  }

  [[nodiscard]] Strings host_names(const toml::node& node) const {
    const char* example = R"(write it like hosts = ["gpu1", "gpu2"])";
    const toml::array* list = node.as_array();
    if (list == nullptr || !(list->empty() || list->is_homogeneous<std::string>()))
      fail(node.source(), "'hosts' must be a list of names", example);
    std::string names;
    for (const auto& item : *list) names += item.value_or(std::string()) + ",";
    try {
      return parse_host_names(names);
    } catch (const sys::Error& error) {
      fail(node.source(), error.what(), example);
    }
  }

  [[nodiscard]] MemoryPerGpu memory_per_gpu(const toml::node& node) const {
    const char* example = R"(write it like mem_per_gpu = "64G", or "share")";
    if (!node.is_string())
      fail(node.source(), "'mem_per_gpu' must be a size with its unit, in quotes", example);
    const std::string text = node.value_or(std::string());
    if (sys::lower(sys::trim(text)) == "share") return {};
    try {
      return {parse_host_memory(text)};
    } catch (const sys::Error& error) {
      fail(node.source(), error.what(), example);
    }
  }

  [[nodiscard]] UncountedGpus uncounted_gpus(const toml::node& node) const {
    const std::string text = sys::lower(node.value_or(std::string()));
    if (text == "auto") return UncountedGpus::automatic;
    if (text == "all") return UncountedGpus::all;
    if (text == "none") return UncountedGpus::none;
    fail(node.source(), R"(uncounted_gpus must be "auto", "all" or "none")",
         R"(write it like uncounted_gpus = "all")");
  }

  [[nodiscard]] FenceMode fence(const toml::node& node) const {
    try {
      return parse_fence_mode(node.value_or(std::string()));
    } catch (const sys::Error&) {
      fail(node.source(), R"(fence must be "auto", "require", "landlock", "namespaces" or "off")",
           R"(write it like fence = "off")");
    }
  }

  [[nodiscard]] QueueOrder order(const toml::node& node) const {
    const std::string text = sys::lower(node.value_or(std::string()));
    if (text == "fair") return QueueOrder::fair;
    if (text == "arrival") return QueueOrder::arrival;
    fail(node.source(), R"(order must be "fair" or "arrival")", R"(write it like order = "arrival")");
  }

  [[nodiscard]] std::vector<Selector> selectors(const toml::node& node, std::string_view key) const {
    const std::string example = format(R"(write it like {} = ["0", "V100"])", key);
    if (!node.is_array()) fail(node.source(), format("'{}' must be a list", key), example);
    std::vector<Selector> found;
    for (const auto& item : *node.as_array()) {
      const auto index = item.value_exact<std::int64_t>();
      const auto text = index && *index >= 0 ? std::to_string(*index) : item.value_exact<std::string>();
      if (!text) fail(item.source(), format("an entry of '{}' is neither text nor an index", key), example);
      try {
        sys::append(found, parse_selector(*text));
        check_count(found.size());
      } catch (const sys::Error& error) {
        fail(item.source(), error.what(), error.help());
      }
    }
    return found;
  }

  // An absent table is an empty one.
  [[nodiscard]] const toml::table& table(const toml::node* node, std::string_view name) const {
    static const toml::table empty;
    if (node == nullptr) return empty;
    if (!node->is_table())
      fail(node->source(), format("'{}' must be a section", name),
           "write it like [queue.gpuq], on a line of its own");
    return *node->as_table();
  }

  [[nodiscard]] bool is_true(const toml::table& table, std::string_view key) const {
    const toml::node* node = table.get(key);
    if (node != nullptr && !node->is_boolean())
      fail(node->source(), format("'{}' must be true or false", key), "write it without quotes");
    return node != nullptr && node->value_or(false);
  }

  [[nodiscard]] sys::Duration duration(const toml::node& node) const {
    const auto seconds = node.value_exact<std::int64_t>();
    try {
      return parse_duration(
          with_seconds_if_bare(seconds ? std::to_string(*seconds) : node.value_or(std::string())));
    } catch (const sys::Error& error) {
      fail(node.source(), error.what(), error.help() + ", in quotes");
    }
  }

  [[nodiscard]] sys::Duration length(const toml::node& node, std::string_view key) const {
    const std::string text = node.value_or(std::string());
    const bool has_unit = text.find_first_not_of("0123456789. ") != std::string::npos;
    if (!has_unit || duration(node) == sys::Duration{})
      fail(node.source(), format("{} must be a time with a unit, and more than none", key),
           format(R"(write it like {} = "12h"; for no limit, leave it out)", key));
    return duration(node);
  }

  [[nodiscard]] std::vector<Drain> drains(const toml::node& node) const {
    if (!node.is_array_of_tables())
      fail(node.source(), "'drain' must be a list of sections", "`gpuden drain` writes them");
    std::vector<Drain> found;
    for (const auto& item : *node.as_array()) {
      const toml::table& section = *item.as_table();
      allow_only(section, {"gpus", "note", "rest_of_host"});
      Drain& drain =
          found.emplace_back(Drain{.note = sys::printable(section["note"].value_or(std::string()))});
      if (const auto* gpus = section.get("gpus")) drain.gpus = selectors(*gpus, "gpus");
      drain.is_rest_of_host = is_true(section, "rest_of_host");
    }
    return found;
  }

  [[noreturn]] void fail(const toml::source_region& place, std::string_view problem,
                         const std::string& help) const {
    throw sys::Error(format("{}, line {}: {}", file_, place.begin.line, problem), help);
  }

 private:
  std::string file_;
  bool is_sites_;
  Strings& warnings_;
};

void add_time_rules(Settings& settings, const Reader& reader, const toml::table& root) {
  const auto read = [&](std::string_view key, std::optional<sys::Duration>& setting) {
    if (const auto* node = reader.sites_own(root, key)) setting = reader.length(*node, key);
  };
  read("max_time", settings.max_time);
  read("default_time", settings.default_time);
  read("max_reservation", settings.max_reservation);
  read("idle_limit", settings.idle_limit);
  if (const auto* drains = reader.sites_own(root, "drain")) {
    sys::append(settings.drains, reader.drains(*drains));
  }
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

void add_settings(Settings& settings, std::string_view text, const std::string& file, bool is_sites) {
  const Reader reader(file, is_sites, settings.warnings);
  const toml::table root = reader.parse(text);
  reader.allow_only(root, {"exclude", "max_gpus_per_user", "order", "ignore_programs", "uncounted_gpus",
                           "queue", "condor", "hook", "drain", "max_time", "default_time", "max_reservation",
                           "idle_limit", "hosts", "mem_per_gpu", "keep_jobs", "fence", "video_users"});
  add_time_rules(settings, reader, root);
  if (const auto* exclude = root.get("exclude")) {
    for (auto& selector : reader.selectors(*exclude, "exclude"))
      settings.exclude.push_back({std::move(selector), file});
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
  if (const auto* limit = reader.sites_own(root, "max_gpus_per_user")) {
    const auto count = limit->value_exact<std::int64_t>().value_or(0);
    if (count < 1 || count > 9999)
      reader.fail(limit->source(), "max_gpus_per_user must be a number from 1 up",
                  "write it without quotes; for no limit, leave it out");
    settings.max_gpus_per_user = static_cast<int>(count);
  }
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

Settings parse_settings(std::vector<SettingsFile> files) {
  Settings settings;
  for (const auto& file : files) add_settings(settings, file.text, file.path, file.is_sites);
  settings.files = std::move(files);
  return settings;
}

Settings load_settings(const sys::Environment& environment) {
  return parse_settings(read_settings_files(environment));
}

}  // namespace gpuden::config
