// The guard, which runs as root. systemd passes it the listening socket.
//   gpuden-guard [raise|dismantle]

#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "guardd/warden.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/passing.hpp"
#include "sys/signals.hpp"

namespace {

using namespace gpuden;

constexpr int kListener = 3;
constexpr sys::Duration kBetweenReviews = 1s;
// A client sends its request as soon as it has connected.
constexpr sys::Duration kPatience = 5s;
constexpr std::ptrdiff_t kMostOfOneUser = 16;
constexpr std::size_t kMostVisitors = 512;

struct Visitor {
  sys::Fd connection;
  uid_t user = 0;
  sys::Time deadline;
};

void answer(int connection, guardd::Warden& warden) {
  std::string reply{guard::kGranted};
  try {
    std::string message(sizeof(guard::Request) + 1, '\0');
    std::vector<sys::Fd> descriptors = sys::receive_descriptors(connection, message);
    const guard::Request request = guardd::parse_request(message);
    if (descriptors.empty()) throw sys::Error("the request has no pidfd");
    const guardd::Caller caller(connection, std::move(descriptors.front()));
    descriptors.erase(descriptors.begin());
    warden.grant(request, caller, descriptors);
  } catch (const sys::Error& error) {
    reply = error.what();
  }
  send(connection, reply.data(), reply.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

// Silent connections of one user cannot crowd out another's.
void let_in(std::vector<Visitor>& visitors) {
  sys::Fd connection(accept4(kListener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  const auto is_same_user = [&](const Visitor& other) { return other.user == peer.uid; };
  if (visitors.size() < kMostVisitors && std::ranges::count_if(visitors, is_same_user) < kMostOfOneUser)
    visitors.push_back({std::move(connection), peer.uid, sys::from_now(kPatience)});
}

void serve(guardd::Warden& warden) {
  sys::SignalReader signals({SIGTERM});
  std::vector<Visitor> visitors;
  for (sys::Time next_review = sys::Clock::now(); !signals.next();) {
    std::vector fds{sys::readable(kListener), sys::readable(signals.fd())};
    for (const Visitor& visitor : visitors) fds.push_back(sys::readable(visitor.connection.get()));
    sys::wait_for(fds, next_review);
    std::erase_if(visitors, [&](const Visitor& visitor) {
      const bool has_spoken = sys::is_readable(visitor.connection.get());
      if (has_spoken) answer(visitor.connection.get(), warden);
      return has_spoken || sys::passed(visitor.deadline);
    });
    if (fds[0].revents != 0) let_in(visitors);
    if (!sys::passed(next_review)) continue;
    warden.review();
    next_review = sys::from_now(kBetweenReviews);
  }
  warden.review();  // at a shutdown the jobs have ended by now, and belong in the history
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::string_view mode = argc > 1 ? argv[1] : "";
    if (mode == "dismantle") {
      guardd::dismantle();
      return 0;
    }
    guardd::Warden warden;
    if (mode != "raise") serve(warden);
    return 0;
  } catch (const std::exception& error) {
    sys::write_all(STDERR_FILENO, format("gpuden-guard: {}\n", error.what()));
    return 1;
  }
}
