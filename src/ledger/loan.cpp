#include "ledger/loan.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "ledger/socket.hpp"
#include "sys/passing.hpp"

namespace gpuden::ledger {

bool lend(int visitor, const Loan& loan) {
  if (loan.to_own_user_only && owner_of(visitor).uid != geteuid()) return false;
  return sys::send_descriptors(visitor, {&loan.name, 1});
}

sys::Fd borrow(const std::string& name, const std::vector<std::string>& doors, const sys::Chore& meanwhile) {
  std::vector<sys::Fd> lenders;
  for (const auto& door : doors) {
    sys::Fd connection = contact(door).connection;
    if (connection && send(connection.get(), &kAsksForLoan, 1, MSG_NOSIGNAL) == 1)
      lenders.push_back(std::move(connection));
  }
  const sys::Time deadline = sys::Clock::now() + kPatience;
  while (!lenders.empty() && !sys::passed(deadline)) {
    std::vector fds{sys::readable(meanwhile.fd)};
    for (const auto& lender : lenders) fds.push_back(sys::readable(lender.get()));
    sys::wait_for(fds, deadline);
    if (fds[0].revents != 0) meanwhile.on_ready();
    for (std::size_t i = lenders.size(); i-- > 0;) {
      if (fds[i + 1].revents == 0) continue;
      for (sys::Fd& lent : sys::receive_descriptors(lenders[i].get())) {
        if (name_of(lent.get()) == name) return std::move(lent);
      }
      lenders.erase(lenders.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
  return {};
}

}  // namespace gpuden::ledger
