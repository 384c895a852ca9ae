#pragma once

#include <toml++/toml.h>

#include "config/calendar.hpp"
#include "config/host_names.hpp"
#include "config/settings.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"

namespace gpuden::config {

// Reads values from one settings file. Its errors name the file and the line.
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
           name.starts_with("user") ? "write it like [user.NAME], on a line of its own"
                                    : "write it like [queue.gpuq], on a line of its own");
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

  [[nodiscard]] std::int64_t count(const toml::node& node, std::string_view key, int least,
                                   std::int64_t most) const {
    const auto number = node.value_exact<std::int64_t>().value_or(-1);
    if (number < least || number > most)
      fail(node.source(), format("{} must be a number from {} up", key, least),
           "write it without quotes; for no limit, leave it out");
    return number;
  }

  [[nodiscard]] int gpu_count(const toml::node& node, std::string_view key, int least) const {
    return static_cast<int>(count(node, key, least, 9999));
  }

  [[nodiscard]] double weight(const toml::node& node) const {
    const double value = node.is_number() ? node.value_or(0.0) : 0;
    const bool is_in_range = value >= 0.01 && value <= 1000;
    if (!is_in_range)
      fail(node.source(), "weight must be a number from 0.01 to 1000",
           "write it without quotes, like weight = 3");
    return value;
  }

  // The first moment after that day.
  [[nodiscard]] time_t end_of_day(const toml::node& node) const {
    std::string text = node.value_or(std::string());
    if (const auto date = node.value_exact<toml::date>())
      text = format("{}-{}-{}", date->year, date->month, date->day);
    const auto end = parse_end_of_day(text);
    if (!end) fail(node.source(), "until must be a date", "write it like until = 2027-01-20");
    return *end;
  }

  [[nodiscard]] std::string place_of(std::string_view key) const { return format("{} in {}", key, file_); }

  [[nodiscard]] std::vector<Drain> drains(const toml::node& node) const {
    constexpr std::int64_t kLatestDate = 7'000'000'000;
    if (!node.is_array_of_tables())
      fail(node.source(), "'drain' must be a list of sections", "`gpuden drain` writes them");
    std::vector<Drain> found;
    for (const auto& item : *node.as_array()) {
      const toml::table& section = *item.as_table();
      allow_only(section, {"gpus", "note", "rest_of_host", "from"});
      Drain& drain =
          found.emplace_back(Drain{.note = sys::printable(section["note"].value_or(std::string()))});
      if (const auto* gpus = section.get("gpus")) drain.gpus = selectors(*gpus, "gpus");
      if (const auto* from = section.get("from")) drain.from = count(*from, "from", 0, kLatestDate);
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

}  // namespace gpuden::config
