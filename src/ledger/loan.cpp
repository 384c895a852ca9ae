#include "ledger/loan.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "ledger/predecessor.hpp"
#include "ledger/socket.hpp"

namespace gpuden::ledger {
namespace {

// One byte, with room for one descriptor.
class Envelope {
 public:
  Envelope() = default;
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  bool send(int socket, int fd) {
    cmsghdr* header = CMSG_FIRSTHDR(&message_);
    header->cmsg_len = CMSG_LEN(sizeof fd);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
    return sendmsg(socket, &message_, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
  }

  sys::Fd receive(int socket) {
    // Without the padding, into which a second descriptor would fit.
    message_.msg_controllen = CMSG_LEN(sizeof(int));
    const cmsghdr* header =
        recvmsg(socket, &message_, MSG_CMSG_CLOEXEC) == 1 ? CMSG_FIRSTHDR(&message_) : nullptr;
    int fd = -1;
    if (header != nullptr && header->cmsg_type == SCM_RIGHTS) std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
    return sys::Fd(fd);
  }

 private:
  char byte_ = kAsksForLoan;
  iovec data_{&byte_, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
  msghdr message_{
      .msg_iov = &data_, .msg_iovlen = 1, .msg_control = control_.data(), .msg_controllen = control_.size()};
};

}  // namespace

bool lend(int visitor, const Loan& loan) {
  if (loan.to_own_user_only && owner_of(visitor).uid != geteuid()) return false;
  return Envelope().send(visitor, loan.name);
}

sys::Fd borrow(const std::string& name, const std::vector<std::string>& doors, const sys::Chore& meanwhile) {
  std::vector<sys::Fd> lenders;
  for (const auto& door : doors) {
    sys::Fd connection = contact(door).connection;
    if (connection && send(connection.get(), &kAsksForLoan, 1, MSG_NOSIGNAL) == 1)
      lenders.push_back(std::move(connection));
  }
  const sys::Time deadline = sys::Clock::now() + Predecessor::kPatience;
  while (!lenders.empty() && !sys::passed(deadline)) {
    std::vector fds{sys::readable(meanwhile.fd)};
    for (const auto& lender : lenders) fds.push_back(sys::readable(lender.get()));
    sys::wait_for(fds, deadline);
    if (fds[0].revents != 0) meanwhile.on_ready();
    for (std::size_t i = lenders.size(); i-- > 0;) {
      if (fds[i + 1].revents == 0) continue;
      if (sys::Fd lent = Envelope().receive(lenders[i].get()); has_name(lent.get(), name)) return lent;
      lenders.erase(lenders.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
  return {};
}

}  // namespace gpuden::ledger
