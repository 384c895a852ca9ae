#include "batch/assignment.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "guard/protocol.hpp"
#include "hold/logout.hpp"
#include "ledger/socket.hpp"
#include "run/confinement.hpp"
#include "sys/argv.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::batch {
namespace {

using Kind = Selection::Kind;
using store::State;

std::string spell(const Selection& selection) {
  if (selection.kind != Kind::lines) return selection.kind == Kind::all ? "all" : "failed";
  std::vector<std::string> lines;
  for (const std::size_t line : selection.lines) lines.push_back(std::to_string(line));
  return sys::join(lines, ",");
}

// Inside a job, the runner holds that job's lease as any of its processes does.
std::vector<int> descriptors_to_keep(const Assignment& assignment) {
  std::vector<int> kept{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  if (assignment.within.empty()) return kept;
  for (const auto& name : sys::list_directory("/proc/self/fd")) {
    if (const int fd = sys::to_number<int>(name).value_or(0); fd >= ledger::kFirstLeaseDescriptor)
      kept.push_back(fd);
  }
  return kept;
}

struct Surroundings {
  sys::Environment environment;
  std::vector<int> descriptors;
};

// Nothing of the caller's terminal, pipes or ignored signals may reach a job that starts tomorrow.
[[noreturn]] void become_runner(std::vector<std::string> command, const Surroundings& surroundings,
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
  sys::close_all_except(surroundings.descriptors);
  std::vector<std::string> settings;
  for (const auto& [name, value] : surroundings.environment) settings.push_back(format("{}={}", name, value));
  execvpe(command[0].c_str(), sys::as_argv(command).data(), sys::as_argv(settings).data());
  _exit(1);
}

// Nothing if it ends without a word.
std::optional<store::Status> try_runner(const std::vector<std::string>& command,
                                        const Surroundings& surroundings) {
  std::array<int, 2> ends{};
  sys::checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  const sys::Fd ours(ends[0]);
  sys::Fd theirs(ends[1]);
  const pid_t runner = sys::checked(fork(), "start the job's runner");
  if (runner == 0) become_runner(command, surroundings, theirs.get());
  theirs.reset();
  // If it is killed, a child of its own may keep the socket open.
  auto watched = sys::readable(ours.get());
  while (!sys::wait_for({&watched, 1}, sys::Clock::now() + std::chrono::milliseconds(200))) {
    if (waitpid(runner, nullptr, WNOHANG) != 0) break;
  }
  std::array<char, 4096> line{};
  const auto size = recv(ours.get(), line.data(), line.size(), MSG_DONTWAIT);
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
  Surroundings surroundings{environment, descriptors_to_keep(assignment)};
  // The job that it names has ended, but may be rerun under that id, and would then count as the outer one.
  if (assignment.within.empty()) surroundings.environment.erase("GPUDEN_JOB");
  // The runner inherits this process's scope.
  if (assignment.within.empty() && sys::exists(guard::kRulesFile)) run::outlive_logout();
  // Inside a job it must stay, and goes when that job goes.
  const hold::Logout logout = assignment.within.empty() ? hold::foresee_logout() : hold::Logout::is_harmless;
  if (logout == hold::Logout::needs_own_scope) {
    std::vector<std::string> scoped{"systemd-run", "--user", "--scope", "--quiet",
                                    sys::read_link(command[0]).value_or("gpuden")};
    scoped.insert(scoped.end(), command.begin() + 1, command.end());
    if (auto status = try_runner(scoped, surroundings)) return {std::move(*status)};
  }
  auto status = try_runner(command, surroundings);
  if (!status)
    throw sys::Error("the job's runner ended before the job was in the queue",
                     "`gpuden jobs` shows whether it was stored");
  return {std::move(*status), logout != hold::Logout::is_harmless};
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

}  // namespace gpuden::batch
