#include "sys/environment.hpp"

#include <unistd.h>

namespace gpuden::sys {

Environment parse_environment(const std::vector<std::string_view>& settings) {
  Environment environment;
  for (const auto setting : settings) {
    const auto equals = setting.find('=');
    if (equals != std::string_view::npos)
      environment.emplace(setting.substr(0, equals), setting.substr(equals + 1));
  }
  return environment;
}

Environment current_environment() {
  std::vector<std::string_view> settings;
  for (char** entry = environ; *entry != nullptr; ++entry) settings.emplace_back(*entry);
  return parse_environment(settings);
}

}  // namespace gpuden::sys
