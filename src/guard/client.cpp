#include "guard/client.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "guard/scope.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/passing.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::guard {
namespace {

constexpr const char* kHelp =
    "running jobs go on; an admin can look with `systemctl status gpuden-guard gpuden-lookout`";
constexpr std::chrono::seconds kPatience(60);

sys::Fd connect_to(std::string_view path, int type) {
  sys::Fd connection(sys::checked(socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "make a socket"));
  const timeval patience{.tv_sec = kPatience.count()};
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  while (connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    if (errno != EINTR)
      throw sys::Error(format("this host's guard is down: {}", std::strerror(errno)), kHelp);
  }
  return connection;
}

// Empty if the guard hangs up, as it does when it is restarted.
std::string send_request(const Request& request, const std::vector<int>& descriptors) {
  const sys::Fd connection = connect_to(kSocket, SOCK_SEQPACKET);
  if (!sys::send_descriptors(connection.get(), descriptors,
                             {reinterpret_cast<const char*>(&request), sizeof request}))
    return "";
  if (!sys::await_readable(connection.get(), sys::from_now(kPatience)))
    throw sys::Error("this host's guard does not answer", kHelp);
  std::array<char, 1024> reply{};
  const auto size = recv(connection.get(), reply.data(), reply.size(), 0);
  return {reply.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace

Stance find_stance() {
  if (!sys::exists(kRulesFile)) return Stance::unguarded;
  return is_a_jobs(cgroup_of(getpid())) ? Stance::in_job : Stance::outside;
}

void ask(const Request& request, const std::vector<int>& lease) {
  const sys::Fd self = sys::open_process(getpid());
  if (!self) sys::throw_errno("make a pidfd for the guard");
  std::vector<int> descriptors{self.get()};
  sys::append(descriptors, lease);
  std::string reply = send_request(request, descriptors);
  if (reply.empty()) reply = send_request(request, descriptors);
  if (reply.empty()) throw sys::Error("this host's guard has hung up", kHelp);
  if (reply != std::string{kGranted}) throw sys::Error("this host's guard refuses: " + reply);
}

bool seek_shelter() {
  if (!sys::exists(kRulesFile)) return false;
  try {
    if (!is_sheltered(cgroup_of(getpid()))) ask({.kind = Request::Kind::shelter});
    return true;
  } catch (const sys::Error&) {
    return false;
  }
}

std::string ask_lookout() {
  std::string report = sys::read_all(connect_to(kLookoutSocket, SOCK_STREAM).get(), 16 << 20).value_or("");
  if (report.empty()) throw sys::Error("the lookout has no answer");
  return report;
}

}  // namespace gpuden::guard
