#include "hold/group.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "hold/loop.hpp"
#include "ledger/find.hpp"
#include "ledger/socket.hpp"
#include "sys/error.hpp"
#include "sys/exit_watch.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::hold {
namespace {

class Member {
 public:
  explicit Member(ledger::Contact link)
      : exit_(sys::find_process(link.owner().pid.value_or(0))), connection_(std::move(link.connection)) {
    sys::continue_on_event(connection_.get());
  }

  // Shells such as tcsh close every descriptor that they inherit, so the connection alone does not tell.
  bool has_left() {
    if (connection_ && sys::is_readable(connection_.get())) connection_.reset();
    return !connection_ && (!exit_ || exit_->has_ended());
  }

  void add_to(sys::Poll& poll) const {
    poll.on(connection_.get());
    if (!connection_ && exit_) exit_->add_to(poll);
  }

 private:
  std::optional<sys::ExitWatch> exit_;
  sys::Fd connection_;
};

void admit(int door, const ledger::RunningJob& job, std::vector<Member>& members) {
  while (true) {
    ledger::Contact visitor{.connection = sys::Fd(accept4(door, nullptr, nullptr, SOCK_CLOEXEC))};
    if (!visitor.connection) return;
    if (visitor.owner().uid != geteuid()) continue;
    const std::string welcome = format("{} {}\n", job.info.id, ledger::encode(job));
    send(visitor.connection.get(), welcome.data(), welcome.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    members.emplace_back(std::move(visitor));
  }
}

void hold_for_members(Founding& group, int door, const Settled& settled) {
  std::vector<Member> members;
  const auto watch_members = [&](sys::Poll& poll) {
    admit(door, group.job, members);
    std::erase_if(members, [](Member& member) { return member.has_left(); });
    poll.on(door);
    for (const Member& member : members) member.add_to(poll);
    return members.empty() ? Holding::is_over : Holding::goes_on;
  };
  hold(ledger::Visitors(group.lease),
       {.watches = {watch_members}, .release = [&] { group.lease.release(); }, .settled = settled});
}

// Nothing if the group has gone, or its founder has failed.
std::optional<ledger::RunningJob> await_welcome(const ledger::Contact& door, sys::Deadline deadline) {
  if (door.owner().uid != geteuid()) throw sys::Error("another user holds this job's name in the ledger");
  if (!sys::await_readable(door.connection.get(), deadline)) {
    throw sys::Error("busy: the job's first process is still waiting for its GPUs", "",
                     sys::Error::Kind::busy);
  }
  std::array<char, 8192> buffer{};
  const auto size = recv(door.connection.get(), buffer.data(), buffer.size(), 0);
  const auto words = sys::words({buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))});
  if (words.size() != 2 || !grant::is_job_id(words[0])) return std::nullopt;
  return ledger::decode_running(std::string(words[0]), words[1]);
}

}  // namespace

Membership join_group(const std::string& key, const std::function<Founding()>& found,
                      sys::Deadline deadline) {
  const std::string name = "group/" + key;
  for (const sys::Time patience = sys::from_now(1s);; sys::sleep_for(5ms)) {
    if (const sys::Fd door = ledger::bind_name(name)) {
      ledger::listen_on(door.get());
      Founding group = found();
      // Already at the door, so that the holder starts with a member.
      ledger::Contact own = ledger::contact(name);
      std::vector<int> kept = group.lease.descriptors();
      kept.push_back(door.get());
      detach({ledger::keeper_title(group.job.info.id), kept}, [&](const Settled& settled) {
        hold_for_members(group, door.get(), settled);
        close(door.get());
        if (group.afterwards) group.afterwards();
      });
      Membership membership{group.job, group.lease.surrender()};
      membership.descriptors.push_back(std::move(own.connection));
      return membership;
    }
    ledger::Contact door = ledger::contact(name);
    if (auto job = door.connection ? await_welcome(door, deadline) : std::nullopt) {
      Membership membership{.job = std::move(*job)};
      membership.descriptors.push_back(std::move(door.connection));
      return membership;
    }
    if (sys::passed(deadline) && sys::passed(patience))
      throw sys::Error("cannot reach the holder of the job's lease");
  }
}

}  // namespace gpuden::hold
