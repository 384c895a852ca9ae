#include "config/command_list.hpp"

#include <map>

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {

std::string ListedCommand::program() const {
  for (const auto word : sys::words(text)) {
    // After a quote, the next word may still be part of a variable's value, which must not be published.
    if (word.find_first_of("'\"$`\\") != std::string_view::npos) break;
    if (!sys::contains(word, '='))
      return std::string(sys::base_name(word.substr(0, word.find_first_of(";&|<>"))));
  }
  return "sh";
}

std::vector<ListedCommand> parse_command_list(std::string_view text) {
  constexpr std::size_t kLongest = 131071;  // the kernel's limit for one argument
  constexpr std::size_t kMost = 200'000;
  const std::string plain = sys::replace_all(sys::replace_all(text, "\r\n", "\n"), "\r", "\n");
  std::vector<ListedCommand> commands;
  bool continued = false;
  for (std::size_t start = 0, number = 1; start < plain.size(); ++number) {
    const auto line = std::string_view(plain).substr(start, plain.find('\n', start) - start);
    start += line.size() + 1;
    if (!continued && (sys::trim(line).empty() || sys::trim(line).starts_with('#'))) continue;
    if (!continued) commands.push_back({.line = number});
    continued = (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
    ListedCommand& command = commands.back();
    command.text += line.substr(0, line.size() - (continued ? 1 : 0));
    if (command.text.size() > kLongest)
      throw sys::Error(format("line {} is longer than the limit of 128 KiB", command.line));
    if (commands.size() > kMost)
      throw sys::Error(format("the list has more commands than the limit of {}", kMost));
  }
  std::map<std::string, int> repeats;
  for (auto& command : commands) {
    const std::string hash = sys::fingerprint(sys::trim(command.text));
    command.key = format("{}.{}", hash, ++repeats[hash]);
  }
  return commands;
}

}  // namespace gpuden::config
