#include "guardd/proof.hpp"

#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::guardd {
namespace {

template <typename Value>
Value option_of(int socket, int option) {
  Value value{};
  socklen_t size = sizeof value;
  sys::checked(getsockopt(socket, SOL_SOCKET, option, &value, &size), "ask about a socket");
  return value;
}

// The first number after `key`, at the start of a line.
std::optional<std::int64_t> read_field(const std::string& path, std::string_view key) {
  const std::string text = sys::read_file(path).value_or("");
  for (const auto line : sys::lines_in(text)) {
    const auto words = sys::words(line);
    if (words.size() >= 2 && words[0] == key) return sys::to_number<std::int64_t>(words[1]);
  }
  return std::nullopt;
}

std::string abstract_name_of(int socket) {
  sockaddr_un address{};
  socklen_t size = sizeof address;
  sys::checked(getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size), "ask a socket's name");
  constexpr std::size_t kStart = offsetof(sockaddr_un, sun_path) + 1;
  const bool is_abstract = address.sun_family == AF_UNIX && size > kStart && address.sun_path[0] == '\0';
  return is_abstract ? std::string(address.sun_path + 1, size - kStart) : "";
}

}  // namespace

std::optional<uid_t> real_user_of(pid_t pid) { return read_field(format("/proc/{}/status", pid), "Uid:"); }

Caller::Caller(int connection, sys::Fd pidfd) : pidfd_(std::move(pidfd)) {
  const auto peer = option_of<ucred>(connection, SO_PEERCRED);
  pid_ = peer.pid;
  user_ = peer.uid;
  const bool is_peer = pid_ > 0 && read_field(format("/proc/self/fdinfo/{}", pidfd_.get()), "Pid:") == pid_;
  if (!is_peer || real_user_of(pid_) != user_) throw sys::Error("the pidfd is not the caller's");
  check_alive();
}

void Caller::check_alive() const {
  if (sys::is_readable(pidfd_.get())) throw sys::Error("the caller has gone");
}

// Cgroups take only pids. While the pidfd shows the process alive the pid is still its own, so that is
// checked at the last moment.
void Caller::move_to(const std::string& cgroup) const {
  const sys::Fd members(sys::checked(
      open(format("/sys/fs/cgroup{}/cgroup.procs", cgroup).c_str(), O_WRONLY | O_CLOEXEC), "open the scope"));
  const std::string number = std::to_string(pid_);
  check_alive();
  if (!sys::write_all(members.get(), number)) sys::throw_errno("move the caller to its scope");
}

// Three kinds of socket can bear a lease's name without holding it: one of another type, one that a listener
// has accepted, and one in another network namespace.
void read_lease(const std::vector<sys::Fd>& sockets, Tenancy& tenancy) {
  constexpr int kCookie = 57;  // SO_COOKIE
  for (const sys::Fd& socket : sockets) {
    const int fd = socket.get();
    const bool listens = option_of<int>(fd, SO_TYPE) == SOCK_STREAM && option_of<int>(fd, SO_ACCEPTCONN) == 1;
    struct stat status {};
    sys::checked(fstat(fd, &status), "ask about a socket");
    const SocketId id{static_cast<std::uint32_t>(status.st_ino), option_of<std::uint64_t>(fd, kCookie)};
    if (!listens || !is_open(id)) throw sys::Error("that is no lease of this host");
    tenancy.lease.push_back(id);
    const auto gpu = gpu_of_name(abstract_name_of(fd));
    if (gpu && !sys::contains(tenancy.gpus, *gpu)) tenancy.gpus.push_back(*gpu);
  }
}

bool is_open(SocketId socket) {
  const sys::Fd kernel(sys::checked(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG),
                                    "ask the kernel about sockets"));
  struct {
    nlmsghdr header{.nlmsg_len = sizeof(nlmsghdr) + sizeof(unix_diag_req),
                    .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                    .nlmsg_flags = NLM_F_REQUEST};
    unix_diag_req body{.sdiag_family = AF_UNIX};
  } question;
  question.body.udiag_ino = socket.inode;
  std::memcpy(question.body.udiag_cookie, &socket.cookie, sizeof socket.cookie);
  struct {
    nlmsghdr header;
    int error;
  } answer{};
  sys::checked(send(kernel.get(), &question, sizeof question, 0), "ask the kernel about a socket");
  sys::checked(recv(kernel.get(), &answer, sizeof answer, 0), "hear the kernel about a socket");
  if (answer.header.nlmsg_type != NLMSG_ERROR) return true;
  if (answer.error != -ENOENT && answer.error != -ESTALE)
    sys::throw_errno("ask the kernel about a socket", -answer.error);
  return false;
}

}  // namespace gpuden::guardd
