#include "launch/command.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "sys/argv.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {

namespace {

Strings list_places(const std::string& program, const sys::Environment& environment) {
  if (program.empty()) return {};
  if (sys::contains(program, '/')) return {program};
  const std::string search = sys::lookup(environment, "PATH").value_or("/bin:/usr/bin");
  Strings places;
  for (const auto folder : sys::split(search.empty() ? "." : std::string_view(search), ':'))
    places.push_back(format("{}/{}", folder.empty() ? "." : folder, program));
  return places;
}

}  // namespace

std::optional<std::string> find_program(const std::string& program, const sys::Environment& environment) {
  for (std::string& path : list_places(program, environment)) {
    struct stat status {};
    const bool is_file = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    if (is_file && access(path.c_str(), X_OK) == 0) return std::move(path);
  }
  return std::nullopt;
}

void check_command_exists(const std::string& program, const sys::Environment& environment) {
  const bool is_path = sys::contains(program, '/');
  if (is_path && (sys::exists(program) || errno != ENOENT)) return;
  if (std::ranges::any_of(list_places(program, environment), sys::exists)) return;
  std::string help;
  if (!is_path && sys::exists(program)) help = format("for the file in this folder, write ./{}", program);
  if (sys::contains(program, ' ')) help = "give the arguments as separate words, or use: sh -c '...'";
  if (sys::contains(program, '=')) help = "set variables before gpuden, or use: env NAME=VALUE COMMAND";
  throw sys::Error(format("'{}': command not found", program), help, sys::Error::Kind::not_found);
}

Program::Program(std::string file, Strings argv, const sys::Environment& variables, const Strings& unset)
    : file_(std::move(file)), words_(std::move(argv)), argv_(sys::as_argv(words_)) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    const auto name = setting.substr(0, setting.find('='));
    if (!variables.contains(name) && !sys::contains(unset, name)) envp_.push_back(*entry);
  }
  settings_.reserve(variables.size());
  for (const auto& [name, value] : variables)
    envp_.push_back(settings_.emplace_back(name).append("=").append(value).data());
  envp_.push_back(nullptr);
}

void Program::exec() const {
  execvpe(file_.c_str(), argv_.data(), envp_.data());
  const int reason = errno;
  // An unreadable folder in PATH makes execvp say EACCES for a program that is nowhere.
  check_command_exists(file_, sys::current_environment());
  if (reason == ENOENT) {
    throw sys::Error(format("cannot run '{}': its interpreter is missing", file_),
                     "check its #! line, and that it has no Windows line endings",
                     sys::Error::Kind::not_found);
  }
  throw sys::Error(format("cannot run '{}': {}", file_, std::strerror(reason)), "",
                   sys::Error::Kind::not_runnable);
}

}  // namespace gpuden::launch
