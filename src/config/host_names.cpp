#include "config/host_names.hpp"

#include <cctype>

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {

Strings parse_host_names(std::string_view text) {
  constexpr std::size_t kMostHosts = 256;
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || sys::contains(std::string_view("._-@:+/"), letter);
  };
  const std::string list = sys::replace_all(text, ",", " ");
  Strings names;
  for (const auto name : sys::words(list)) {
    const bool looks_like_option = name.starts_with('-') || sys::has_part(name, "@-");
    if (looks_like_option || !std::ranges::all_of(name, is_plain))
      throw sys::Error(format("'{}' is no host's name", name),
                       "write each as you would for ssh: gpu1,me@gpu2");
    if (!sys::contains(names, name)) names.emplace_back(name);
    if (names.size() > kMostHosts)
      throw sys::Error(format("there are more hosts than the limit of {}", kMostHosts));
  }
  return names;
}

}  // namespace gpuden::config
