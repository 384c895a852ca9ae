#include "launch/multiplexer.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

// tmux's own options come before its command, whose options may have the same letters.
std::optional<std::string> value_of_tmux_option(const Strings& command, std::string_view option) {
  for (std::size_t at = 1; at + 1 < command.size() && command[at].starts_with('-'); ++at) {
    const std::string& word = command[at];
    if (word == option) return command[at + 1];
    if (word.starts_with(option)) return word.substr(option.size());
    if (sys::is_one_of(word, "-c -f -L -S -T")) ++at;
  }
  return std::nullopt;
}

std::string find_tmux_socket(const Strings& command, const sys::Environment& caller) {
  if (const auto path = value_of_tmux_option(command, "-S")) return *path;
  const auto name = value_of_tmux_option(command, "-L");
  const auto enclosing = sys::lookup_filled(caller, "TMUX");  // SOCKET,PID,SESSION
  if (!name && enclosing) return enclosing->substr(0, enclosing->find(','));
  const std::string folder = sys::lookup_filled(caller, "TMUX_TMPDIR").value_or("/tmp");
  return format("{}/tmux-{}/{}", folder, getuid(), name.value_or("default"));
}

bool has_listener(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const sys::Fd client(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  return connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

// A later `wait` or `attach` keeps the client there.
bool returns_at_once(const Strings& command) {
  const auto detaches = [](const std::string& word) { return word.starts_with("-d"); };
  return std::ranges::any_of(command, detaches) && !sys::contains(command, ";");
}

}  // namespace

std::optional<std::string> find_multiplexer(const Strings& words) {
  const auto starts_work = [](const std::string& word) {
    return sys::is_one_of(word, "new new-session new-window neww split-window splitw send send-keys");
  };
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string_view program = sys::base_name(*word);
    if (program == "tmux" && (words.size() == 1 || std::any_of(word, words.end(), starts_work)))
      return "tmux";
    const auto detaches = [](const std::string& option) {
      return option.starts_with("-d") || option == "-X";
    };
    const bool has_options = word + 1 != words.end() && word[1].starts_with('-');
    if (program == "screen" && has_options && std::any_of(word, words.end(), detaches)) return "screen";
  }
  return std::nullopt;
}

void check_work_stays(const Strings& command, const sys::Environment& caller, bool waits_for_all) {
  const std::string_view program = sys::base_name(command.front());
  if (find_multiplexer(command) != program) return;
  const std::string remedy = format("use `gpuden submit`, or put `gpuden run` inside {}", program);
  const bool has_server =
      program == "tmux" ? has_listener(find_tmux_socket(command, caller)) : sys::contains(command, "-X");
  if (has_server) throw sys::Error(format("{}'s server would run this outside the lease", program), remedy);
  if (returns_at_once(command) && !waits_for_all)
    throw sys::Error(format("{} would return at once, and the job's end would kill its work", program),
                     remedy);
}

}  // namespace gpuden::launch
