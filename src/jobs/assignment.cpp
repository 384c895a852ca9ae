#include "jobs/assignment.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "launch/logout.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::jobs {
namespace {

using Kind = Selection::Kind;
using store::State;

std::string spell(const Selection& selection) {
  if (selection.kind != Kind::lines) return selection.kind == Kind::all ? "all" : "failed";
  std::vector<std::string> lines;
  for (const std::size_t line : selection.lines) lines.push_back(std::to_string(line));
  return sys::join(lines, ",");
}

std::vector<char*> as_pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (auto& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Nothing of the caller's terminal, pipes or ignored signals may reach a job that starts tomorrow.
[[noreturn]] void become_runner(std::vector<std::string> command, const sys::Environment& environment,
                                int receipt) {
  setsid();
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  const int nothing = open("/dev/null", O_RDWR);
  dup2(receipt, STDOUT_FILENO);
  dup2(nothing, STDIN_FILENO);
  dup2(nothing, STDERR_FILENO);
  sys::close_all_except({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
  std::vector<std::string> settings;
  for (const auto& [name, value] : environment) settings.push_back(format("{}={}", name, value));
  execvpe(command[0].c_str(), as_pointers(command).data(), as_pointers(settings).data());
  _exit(1);
}

// Nothing if it ends without a word.
std::optional<store::Status> try_runner(const std::vector<std::string>& command,
                                        const sys::Environment& environment) {
  std::array<int, 2> ends{};
  sys::checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  const sys::Fd ours(ends[0]);
  sys::Fd theirs(ends[1]);
  if (sys::checked(fork(), "start the job's runner") == 0) become_runner(command, environment, theirs.get());
  theirs.reset();
  std::array<char, 4096> line{};
  const auto size = TEMP_FAILURE_RETRY(recv(ours.get(), line.data(), line.size(), 0));
  return size > 0 ? store::decode_status({line.data(), line.data() + size}) : std::nullopt;
}

}  // namespace

bool Selection::includes(const store::Status& command, State sweep) const {
  if (kind != Kind::failed) return kind == Kind::all || lines.contains(command.line);
  const bool was_singled_out = command.state == State::cancelled && sweep != State::cancelled;
  return store::is_final(command.state) && command.state != State::succeeded && !was_singled_out;
}

Assignment parse_assignment(const std::vector<std::string>& operands) {
  const int run = operands.size() == 4 ? sys::to_number<int>(operands[1]).value_or(0) : 0;
  if (run < 1) throw sys::Error("this is for `gpuden submit` to call", "", sys::Error::Kind::usage);
  Selection selection{.kind = Kind::lines};
  if (operands[3] == "all") selection.kind = Kind::all;
  if (operands[3] == "failed") selection.kind = Kind::failed;
  for (const auto line : sys::split(operands[3], ','))
    selection.lines.insert(sys::to_number<std::size_t>(line).value_or(0));
  return {store::JobFolder(operands[0]), run, operands[2], std::move(selection)};
}

// A second try cannot run the job twice, since only one runner can claim a run.
Handover start_runner(const Assignment& assignment, const sys::Environment& environment) {
  std::vector<std::string> command{"/proc/self/exe",         std::string(kRunnerCommand),
                                   assignment.folder.path(), std::to_string(assignment.run),
                                   assignment.within,        spell(assignment.selection)};
  // Inside a job it must stay, and goes when that job goes.
  const launch::Logout logout =
      assignment.within.empty() ? launch::foresee_logout() : launch::Logout::is_harmless;
  if (logout == launch::Logout::needs_own_scope) {
    std::vector<std::string> scoped{"systemd-run", "--user", "--scope", "--quiet",
                                    sys::read_link(command[0]).value_or("gpuden")};
    scoped.insert(scoped.end(), command.begin() + 1, command.end());
    if (auto status = try_runner(scoped, environment)) return {std::move(*status)};
  }
  auto status = try_runner(command, environment);
  if (!status)
    throw sys::Error("the job's runner ended before the job was in the queue",
                     "`gpuden jobs` shows whether it was stored");
  return {std::move(*status), logout != launch::Logout::is_harmless};
}

Receipt::Receipt() : socket_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) {
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

void Receipt::give(const store::Status& status) {
  if (!socket_) return;
  const std::string line = store::encode(status);
  send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL);
  socket_.reset();
}

}  // namespace gpuden::jobs
