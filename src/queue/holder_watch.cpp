#include "queue/holder_watch.hpp"

#include "ledger/find.hpp"

namespace gpuden::queue {

HolderWatch HolderWatch::closely(std::vector<ledger::Link> links) {
  HolderWatch watch;
  watch.links_ = std::move(links);
  return watch;
}

std::optional<HolderWatch> HolderWatch::from_afar(const std::vector<ledger::Link>& links) {
  HolderWatch watch;
  for (const ledger::Link& link : links) {
    const auto owner = link.owner;
    const auto keeper = owner ? ledger::find_keeper(*owner) : std::nullopt;
    sys::Fd exit = keeper ? sys::open_process(*keeper) : sys::Fd();
    // While the link lasts, the pid has not passed to another process.
    if (!exit || link.has_ended()) return std::nullopt;
    watch.links_.push_back({.holder = link.holder, .connection = std::move(exit)});
  }
  return watch;
}

std::vector<std::size_t> HolderWatch::ended() const {
  std::vector<std::size_t> positions;
  for (const ledger::Link& link : links_) {
    if (link.holder && link.has_ended()) positions.push_back(*link.holder);
  }
  return positions;
}

bool HolderWatch::needs_clock() const {
  return std::any_of(links_.begin(), links_.end(), [](const ledger::Link& link) { return !link.connection; });
}

void HolderWatch::add_descriptors(std::vector<pollfd>& fds) const {
  for (const ledger::Link& link : links_) fds.push_back(sys::readable(link.connection.get()));
}

}  // namespace gpuden::queue
