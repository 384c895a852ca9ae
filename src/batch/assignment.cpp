#include "batch/assignment.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "ledger/find.hpp"
#include "ledger/socket.hpp"
#include "sys/argv.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/signals.hpp"
#include "sys/text.hpp"

namespace gpuden::batch {
namespace {

using Kind = Selection::Kind;

constexpr std::array<std::pair<Kind, std::string_view>, 4> kKinds{
    {{Kind::all, "all"}, {Kind::failed, "failed"}, {Kind::lost, "lost"}, {Kind::restored, "restored"}}};

std::string spell(const Selection& selection) {
  for (const auto& [kind, name] : kKinds) {
    if (kind == selection.kind) return std::string(name);
  }
  Strings lines;
  for (const std::size_t line : selection.lines) lines.push_back(std::to_string(line));
  return sys::join(lines, ",");
}

// Inside a job, the runner holds that job's lease as any of its processes does.
std::vector<int> find_lease_descriptors() {
  std::vector<int> found;
  for (const auto& name : sys::list_directory("/proc/self/fd")) {
    const int fd = sys::to_number<int>(name).value_or(0);
    if (fd >= ledger::kFirstLeaseDescriptor) found.push_back(fd);
  }
  return found;
}

// It starts gpuden anew, so that nothing of the caller's arguments, memory or ignored signals reaches a job
// that starts tomorrow.
[[noreturn]] void become_runner(const Assignment& assignment, const sys::Environment& environment,
                                int receipt) {
  for (int number = 1; number < NSIG; ++number) sys::unblock_signal(number);
  dup2(receipt, STDOUT_FILENO);

  Strings command{"/proc/self/exe",
                  std::string(kRunnerCommand),
                  assignment.folder.path(),
                  std::to_string(assignment.run),
                  assignment.within,
                  spell(assignment.selection),
                  std::to_string(assignment.selection.as_of)};
  Strings settings;
  for (const auto& [name, value] : environment) settings.push_back(format("{}={}", name, value));
  execve(command[0].c_str(), sys::as_argv(command).data(), sys::as_argv(settings).data());
  _exit(1);
}

}  // namespace

Assignment parse_assignment(const Strings& operands) {
  const int run = operands.size() == 5 ? sys::to_number<int>(operands[1]).value_or(0) : 0;
  if (run < 1) throw sys::usage_error("this is for `gpuden submit` to call");
  Selection selection{.kind = Kind::lines, .as_of = std::strtod(operands[4].c_str(), nullptr)};
  for (const auto& [kind, name] : kKinds) {
    if (operands[3] == name) selection.kind = kind;
  }
  for (const auto line : sys::split(operands[3], ','))
    selection.lines.insert(sys::to_number<std::size_t>(line).value_or(0));
  return {store::JobFolder(operands[0]), run, operands[2], std::move(selection)};
}

store::Status start_runner(const Assignment& assignment, const std::string& id,
                           sys::Environment environment) {
  std::pair<sys::Fd, sys::Fd> ends = sys::make_socket_pair();
  hold::Detachment how{ledger::runner_title(id)};
  if (assignment.within.empty()) {
    how.outlives = hold::Outlives::logout;
    // The job that it names has ended, but may be rerun under that id, and would then count as the outer one.
    environment.erase("GPUDEN_JOB");
  } else {
    how.kept = find_lease_descriptors();
  }
  how.kept.push_back(ends.second.get());
  hold::detach(how, [&](const hold::Settled&) { become_runner(assignment, environment, ends.second.get()); });
  ends.second.reset();

  std::array<char, 4096> line{};
  const auto size = TEMP_FAILURE_RETRY(recv(ends.first.get(), line.data(), line.size(), 0));
  auto status = size > 0 ? store::decode_status({line.data(), line.data() + size}) : std::nullopt;
  if (!status)
    throw sys::Error("the job's runner ended before the job was in the queue",
                     "`gpuden jobs` shows whether it was stored");
  return std::move(*status);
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
