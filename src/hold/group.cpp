#include "hold/group.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "hold/loop.hpp"
#include "ledger/find.hpp"
#include "ledger/socket.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::hold {
namespace {

using namespace std::chrono_literals;

class Member {
 public:
  explicit Member(ledger::Contact link) : link_(std::move(link)), pid_(link_.owner().pid) {
    if (pid_) process_ = sys::open_process(*pid_);
    sys::continue_on_event(link_.connection.get());
  }

  // Shells such as tcsh close every descriptor that they inherit, so the connection alone does not tell.
  bool alive() {
    if (link_.connection && sys::is_readable(link_.connection.get())) link_.connection.reset();
    if (link_.connection) return true;
    if (process_) return !sys::is_readable(process_.get());
    const auto process = sys::find_process(pid_.value_or(0));
    return process && !process->zombie;
  }

  // What becomes readable at its next change, or -1 if only looking again will tell.
  [[nodiscard]] int fd() const { return link_.connection ? link_.connection.get() : process_.get(); }

 private:
  ledger::Contact link_;
  std::optional<pid_t> pid_;
  sys::Fd process_;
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
    std::erase_if(members, [](Member& member) { return !member.alive(); });
    poll.on(door);
    for (const Member& member : members) {
      poll.on(member.fd());
      if (member.fd() < 0) poll.until(sys::Clock::now() + 500ms);
    }
    return members.empty() ? Holding::is_over : Holding::goes_on;
  };
  hold(ledger::Visitors(group.lease),
       {.watches = {watch_members}, .release = [&] { group.lease.release(); }, .settled = settled});
}

// Nothing if the group has gone, or its founder has failed.
std::optional<ledger::RunningJob> await_welcome(const ledger::Contact& door, sys::Deadline deadline) {
  if (door.owner().uid != geteuid()) throw sys::Error("another user holds this job's name in the ledger");
  auto watched = sys::readable(door.connection.get());
  if (!sys::wait_for({&watched, 1}, deadline)) {
    throw sys::Error("busy: the job's first process is still waiting for its GPUs", "",
                     sys::Error::Kind::busy);
  }
  std::array<char, 8192> buffer{};
  const auto size = recv(watched.fd, buffer.data(), buffer.size(), 0);
  const auto words = sys::words({buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))});
  if (words.size() != 2 || !grant::is_job_id(words[0])) return std::nullopt;
  return ledger::decode_running(std::string(words[0]), words[1]);
}

}  // namespace

Membership join_group(const std::string& key, const std::function<Founding()>& found,
                      sys::Deadline deadline) {
  const std::string name = "group/" + key;
  for (const sys::Time patience = sys::Clock::now() + 1s;; sys::wait_for({}, sys::Clock::now() + 5ms)) {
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
