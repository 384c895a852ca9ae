#include "grant/slurm_gres.hpp"

#include <map>

#include "grant/ids.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::grant {
namespace {

constexpr std::size_t kMostNames = 65536;
constexpr std::size_t kLongestName = 255;

std::optional<Strings> expand_numbers(std::string_view ranges) {
  Strings numbers;
  for (const auto range : sys::split(ranges, ',')) {
    const auto from = range.substr(0, range.find('-'));
    const auto first = sys::to_number<unsigned>(from);
    const auto last = sys::to_number<unsigned>(range.substr(range.find('-') + 1));
    if (!first || !last || from.size() > 10 || *last < *first ||
        *last - *first + numbers.size() >= kMostNames)
      return std::nullopt;
    for (std::size_t number = *first; number <= *last; ++number)
      numbers.push_back(format("{:0{}}", number, from.size()));
  }
  return numbers;
}

using Settings = std::map<std::string, std::string>;

Settings settings_in(std::string_view line) {
  Settings settings;
  for (const auto word : sys::words(line)) {
    settings[sys::lower(word.substr(0, word.find('=')))] =
        sys::replace_all(word.substr(word.find('=') + 1), "\"", "");
  }
  return settings;
}

// A site may keep its configuration from users. Anything else that is wrong with it is an error.
std::string read_if_allowed(const Context& context, const std::string& path) {
  try {
    return context.machine.read_document(path).value_or("");
  } catch (const sys::Error& error) {
    if (error.kind() != sys::Error::Kind::not_allowed) throw;
    return "";
  }
}

// The lines that are about this node or about all, with the included files in place.
void read_conf(const Context& context, const std::string& path, int& includes, std::vector<Settings>& found) {
  constexpr int kMostIncludes = 64;
  const std::string node = context.variable("SLURMD_NODENAME").value_or("");
  const std::string text = sys::replace_all(read_if_allowed(context, path), "\\\n", "");
  for (const auto raw : sys::lines_in(text)) {
    const auto line = raw.substr(0, raw.find('#'));
    if (const auto words = sys::words(line); words.size() == 2 && sys::lower(words[0]) == "include") {
      if (++includes > kMostIncludes)
        reject_grant("in " + path,
                     format("there are more Include lines than the limit of {}", kMostIncludes));
      const std::string folder = words[1].starts_with('/') ? "" : path.substr(0, path.rfind('/') + 1);
      read_conf(context, folder + std::string(words[1]), includes, found);
      continue;
    }
    Settings settings = settings_in(line);
    const bool for_all = !settings.contains("nodename") || sys::lower(settings["nodename"]) == "default";
    if (for_all || sys::contains(expand_hostlist(settings["nodename"]).value_or(Strings{}), node))
      found.push_back(std::move(settings));
  }
}

std::string find_slurm_conf(const Context& context) {
  if (auto path = context.variable("SLURM_CONF")) return *path;
  for (const char* folder : {"/etc/slurm/", "/etc/slurm-llnl/", "/run/slurm/conf/"}) {
    const auto has = [&](const char* file) {
      return context.machine.access(format("{}{}", folder, file)) != host::Access::absent;
    };
    if (has("gres.conf") || has("slurm.conf")) return format("{}slurm.conf", folder);
  }
  return "/etc/slurm/slurm.conf";
}

std::vector<Settings> read_conf(const Context& context, const std::string& path) {
  std::vector<Settings> lines;
  int includes = 0;
  read_conf(context, path, includes, lines);
  return lines;
}

std::string gres_conf_beside(const std::string& slurm_conf) {
  return slurm_conf.substr(0, slurm_conf.rfind('/') + 1) + "gres.conf";
}

// "gpu,mps" or "gpu:a100:2,shard:8"
bool lists_gpus(std::string_view resources) {
  const auto all = sys::split(resources, ',');
  return std::ranges::any_of(
      all, [](std::string_view each) { return sys::lower(each.substr(0, each.find(':'))) == "gpu"; });
}

// From "Gres=gpu:a100:2,gpu:v100:1".
Strings declared_types(const Context& context, const std::string& slurm_conf) {
  std::vector<Settings> lines = read_conf(context, slurm_conf);
  Strings types;
  for (auto& settings : lines) {
    if (!settings.contains("gres")) continue;
    types.clear();
    for (const auto resource : sys::split(settings["gres"], ',')) {
      const auto fields = sys::split(resource, ':');
      if (fields.size() > 1 && fields[0] == "gpu") types.push_back(sys::lower(fields[1]));
    }
  }
  return types;
}

// A vendor's library reports its own order. Detection without one leaves Slurm to sort by file name.
Strings in_detected_order(const host::Host& host, const Strings& listed, bool by_library) {
  Strings files;
  for (const auto index : host.leasable(in_runtime_order(host))) {
    const host::Gpu& gpu = host.at(index);
    if (!gpu.node) return {};
    if (listed.empty() || sys::contains(listed, *gpu.node))
      files.push_back(gpu.parent ? gpu.key() : *gpu.node);
  }
  const auto by_number = [](const std::string& left, const std::string& right) {
    return std::pair(left.size(), left) < std::pair(right.size(), right);
  };
  if (!by_library) std::ranges::sort(files, by_number);
  return files;
}

}  // namespace

std::optional<Strings> expand_hostlist(std::string_view list) {
  Strings names;
  Strings current{""};
  for (std::size_t at = 0; at <= list.size(); ++at) {
    if (at == list.size() || list[at] == ',') {
      sys::append(names, current);
      current = {""};
    } else if (list[at] != '[') {
      if (current.size() > 1 && current[0].size() > kLongestName) return std::nullopt;
      for (auto& name : current) name += list[at];
    } else {
      const auto end = list.find(']', at);
      const auto numbers =
          end == std::string_view::npos ? std::nullopt : expand_numbers(list.substr(at + 1, end - at - 1));
      if (!numbers || numbers->empty() || current[0].size() > kLongestName ||
          names.size() + current.size() * numbers->size() > kMostNames)
        return std::nullopt;
      Strings longer;
      for (const auto& name : current) {
        for (const auto& number : *numbers) longer.push_back(name + number);
      }
      current = std::move(longer);
      at = end;
    }
  }
  return names;
}

SlurmNode read_slurm_node(const Context& context) {
  const std::string slurm_conf = find_slurm_conf(context);
  SlurmNode node;
  bool is_readable = false;
  bool cluster_counts = false;
  bool is_described = false;
  bool has_gres = false;
  for (auto& settings : read_conf(context, slurm_conf)) {
    is_readable = is_readable || !settings.empty();
    is_described = is_described || settings.contains("nodename");
    if (settings.contains("cpus")) node.cpus = sys::to_number<int>(settings["cpus"]);
    cluster_counts = cluster_counts || lists_gpus(settings["grestypes"]);
    has_gres = has_gres || lists_gpus(settings["gres"]);
    const bool is_exclusive = settings["partitionname"] == context.variable("SLURM_JOB_PARTITION") &&
                              sys::lower(settings["oversubscribe"] + settings["shared"]) == "exclusive";
    node.goes_whole = node.goes_whole || is_exclusive || settings["selecttype"] == "select/linear";
  }
  if (!is_readable) {
    for (auto& settings : read_conf(context, gres_conf_beside(slurm_conf)))
      has_gres = has_gres || lists_gpus(settings["name"]) || settings.contains("autodetect");
  }
  // A dynamic node has no line. One whose line leaves out its GPUs may be meant to keep them from jobs, or
  // not.
  if (has_gres || (cluster_counts && !is_described)) {
    node.counts_gpus = true;
  } else if (is_readable && !cluster_counts) {
    node.counts_gpus = false;
  }
  return node;
}

Strings slurm_device_files(const Context& context) {
  const std::string slurm_conf = find_slurm_conf(context);
  const std::string gres_conf = gres_conf_beside(slurm_conf);
  std::vector<Settings> lines = read_conf(context, gres_conf);
  std::string detection = "off";
  std::map<std::string, std::string> type_of;
  Strings files;
  for (auto& settings : lines) {
    if (settings.contains("autodetect")) detection = sys::lower(settings["autodetect"]);
    if (sys::lower(settings["name"]) != "gpu" || !settings.contains("file")) continue;
    for (const auto& file : expand_hostlist(settings["file"]).value_or(Strings{})) {
      files.push_back(file);
      if (files.size() > kMostIds)
        reject_grant("in " + gres_conf, format("it lists more GPUs than the limit of {}", kMostIds));
      type_of[file] = sys::lower(settings["type"]);
    }
  }
  if (detection != "off") return in_detected_order(context.host, files, detection != "nvidia");

  // Without detection Slurm sorts nothing: it takes slurm.conf's types in turn, and each one's lines as they
  // stand.
  const auto like_the_first = [&](const std::string& file) { return type_of[file] == type_of[files[0]]; };
  if (std::ranges::all_of(files, like_the_first)) return files;
  const Strings types = declared_types(context, slurm_conf);
  const auto turn = [&](const std::string& file) { return std::ranges::find(types, type_of[file]); };
  std::ranges::stable_sort(files,
                           [&](const auto& left, const auto& right) { return turn(left) < turn(right); });
  return files;
}

}  // namespace gpuden::grant
