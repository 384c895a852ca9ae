#include "launch/named_script.hpp"

#include <unistd.h>

#include <utility>

#include "launch/command.hpp"
#include "launch/sources.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::launch {
namespace {

constexpr std::size_t kLargestScript = 16 << 20;

bool is_shell(std::string_view word) { return sys::is_one_of(sys::base_name(word), "sh bash dash zsh ksh"); }

std::string read_start(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  std::string start(4096, '\0');
  const auto size = read(sys::open_file(path, O_RDONLY).get(), start.data(), start.size());
  start.resize(std::max<ssize_t>(size, 0));
  // An installer with an archive in it reads itself.
  const bool is_text = !sys::contains(start, '\0') && std::cmp_less_equal(status.st_size, kLargestScript);
  return is_text ? start : "";
}

// The words of its #! line, if that names a shell. Without such a line, sh runs it.
std::optional<Strings> read_interpreter(std::string_view text) {
  if (!text.starts_with("#!")) return text.empty() ? std::nullopt : std::optional(Strings{"/bin/sh"});
  const std::string_view line = text.substr(2, text.find('\n') - 2);
  Strings words;
  for (const auto word : sys::words(line)) {
    if (!sys::is_one_of(word, "- -- -S")) words.emplace_back(word);
  }
  if (sys::contains(line, '\r') || std::ranges::none_of(words, is_shell)) return std::nullopt;
  return words;
}

std::optional<NamedScript> find_shells_operand(const Strings& command, std::size_t shell) {
  for (std::size_t at = shell + 1; at < command.size(); ++at) {
    const std::string& word = command[at];
    if (!word.starts_with('-') && !word.starts_with('+'))
      return read_start(word).empty() ? std::nullopt : std::optional(NamedScript{at, word});
    const bool is_short = !word.starts_with("--");
    if (is_short && word.find_first_of("cs") != std::string::npos) return std::nullopt;
    const bool takes_value = is_short ? word.ends_with('o') || word.ends_with('O') : word.ends_with("file");
    if (takes_value) ++at;
  }
  return std::nullopt;
}

}  // namespace

std::optional<NamedScript> find_named_script(const Strings& command, const sys::Environment& environment) {
  for (std::size_t at = 0; at < command.size(); ++at) {
    const std::string& word = command[at];
    if (is_shell(word)) return find_shells_operand(command, at);
    if (is_wrapper(word)) continue;
    const auto path = find_program(word, environment);
    if (!path && at > 0) continue;  // a wrapper's option
    const bool is_users = path && !path->starts_with("/bin/") && !path->starts_with("/usr/bin/");
    if (is_users && read_interpreter(read_start(*path))) return NamedScript{at, *path};
    break;
  }
  return std::nullopt;
}

std::string copy_script(const std::string& path) {
  const sys::Fd file = sys::open_file(path, O_RDONLY | O_NONBLOCK);
  const auto text = file ? sys::read_all(file.get(), kLargestScript) : std::nullopt;
  if (!text) sys::throw_errno("read " + path);
  return supply_bash_source(*text);
}

Strings run_from_copy(const Strings& command, const NamedScript& script, const std::string& copy) {
  const auto named = command.begin() + static_cast<std::ptrdiff_t>(script.word);
  Strings words(command.begin(), named);
  if (std::ranges::none_of(words, is_shell)) {
    const auto interpreter = read_interpreter(read_start(copy));
    if (!interpreter)
      throw sys::Error(format("{} is no shell script any more", script.path), "submit it anew");
    sys::append(words, *interpreter);
  }
  if (sys::is_one_of(words.back(), "- --")) words.pop_back();
  const std::string quoted = sys::replace_all(copy, "'", R"('\'')");
  sys::append(words, Strings{"-c", format(R"sh(eval "$(command -p cat '{}' || echo exit 126)")sh", quoted),
                             script.path});
  words.insert(words.end(), named + 1, command.end());
  return words;
}

Strings name_copy(Strings command, const NamedScript& script, const std::string& copy) {
  const auto named = command.begin() + static_cast<std::ptrdiff_t>(script.word);
  *named = copy;
  if (std::none_of(command.begin(), named, is_shell)) command.insert(named, "sh");
  return command;
}

std::string supply_bash_source(std::string_view script) {
  std::string text(script);
  for (const std::string_view start : {"$", "${", "${#"})
    text = sys::replace_all(text, format("{}BASH_SOURCE", start), format("{}GPUDEN_FILE", start));
  if (text == script) return text;
  // No line's number may change.
  const std::size_t first_code = text.starts_with("#!") ? text.find('\n') + 1 : 0;
  return text.insert(first_code, "GPUDEN_FILE=$0; ");
}

}  // namespace gpuden::launch
