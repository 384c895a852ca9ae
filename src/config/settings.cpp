#include "config/settings.hpp"

#include <toml++/toml.h>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {
namespace {

class Reader {
 public:
  explicit Reader(std::string file) : file_(std::move(file)) {}

  [[nodiscard]] toml::table parse(std::string_view text) const {
    try {
      return toml::parse(text);
    } catch (const toml::parse_error& error) {
      fail(error.source(), error.description(), "the file must be TOML, such as: exclude = [\"0\"]");
    }
  }

  // An ignored rule would hand out a GPU that someone meant to keep back, so a misspelt one is an error.
  void allow_only(const toml::table& table, const std::vector<std::string_view>& known) const {
    for (const auto& [key, value] : table) {
      if (sys::contains(known, key.str())) continue;
      fail(key.source(), format("unknown setting '{}'", key.str()),
           format("the nearest known one is '{}'", sys::nearest(key.str(), known)));
    }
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
        for (auto& selector : parse_selector(*text)) found.push_back(std::move(selector));
      } catch (const sys::Error& error) {
        fail(item.source(), error.what(), error.help());
      }
    }
    return found;
  }

 private:
  [[noreturn]] void fail(const toml::source_region& place, std::string_view problem,
                         const std::string& help) const {
    throw sys::Error(format("{}, line {}: {}", file_, place.begin.line, problem), help);
  }

  std::string file_;
};

}  // namespace

void add_settings(Settings& settings, std::string_view text, const std::string& file) {
  const Reader reader(file);
  const toml::table root = reader.parse(text);
  reader.allow_only(root, {"exclude"});
  if (const auto* exclude = root.get("exclude")) {
    for (auto& selector : reader.selectors(*exclude, "exclude"))
      settings.exclude.push_back({std::move(selector), file});
  }
}

Settings load_settings(const sys::Environment& environment) {
  std::vector<std::string> files{"/etc/gpuden.toml"};
  if (const auto folder = sys::lookup_filled(environment, "XDG_CONFIG_HOME")) {
    files.push_back(*folder + "/gpuden/config.toml");
  } else if (const auto home = sys::lookup_filled(environment, "HOME")) {
    files.push_back(*home + "/.config/gpuden/config.toml");
  }
  Settings settings;
  for (const auto& file : files) {
    if (const auto text = sys::read_user_file(file)) add_settings(settings, *text, file);
  }
  return settings;
}

}  // namespace gpuden::config
