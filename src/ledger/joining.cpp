#include "ledger/joining.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "ledger/socket.hpp"
#include "sys/passing.hpp"

namespace gpuden::ledger {

bool let_join(int visitor, const Door& door) {
  if (door.to_own_user_only && owner_of(visitor).uid != geteuid()) return false;
  return sys::send_descriptors(visitor, {&door.name, 1});
}

sys::Fd join_lease(const std::string& name, const Strings& doors, const sys::Chore& meanwhile) {
  std::vector<sys::Fd> holders;
  for (const auto& door : doors) {
    sys::Fd connection = contact(door).connection;
    if (connection && send(connection.get(), &kAsksToJoin, 1, MSG_NOSIGNAL) == 1)
      holders.push_back(std::move(connection));
  }
  const sys::Time deadline = sys::from_now(kPatience);
  while (!holders.empty() && !sys::passed(deadline)) {
    std::vector fds{sys::readable(meanwhile.fd)};
    for (const auto& holder : holders) fds.push_back(sys::readable(holder.get()));
    sys::wait_for(fds, deadline);
    if (fds[0].revents != 0) meanwhile.on_ready();
    for (std::size_t i = holders.size(); i-- > 0;) {
      if (fds[i + 1].revents == 0) continue;
      for (sys::Fd& passed : sys::receive_descriptors(holders[i].get())) {
        if (name_of(passed.get()) == name) return std::move(passed);
      }
      holders.erase(holders.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
  return {};
}

}  // namespace gpuden::ledger
