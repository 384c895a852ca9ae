#include "queue/peers.hpp"

#include <sys/socket.h>

namespace gpuden::queue {
namespace {

using ledger::Question;
using State = Peer::State;

// Two jobs that see the ledger differently must not keep each other looking.
constexpr sys::Duration kBetweenTellings = 1s;

void tell_at(const std::string& address, Question question) {
  const ledger::Contact found = ledger::contact(address);
  if (found.connection) send(found.connection.get(), &question, 1, MSG_NOSIGNAL);
}

}  // namespace

Peers::Entry& Peers::find(const ledger::Waiter& waiter) {
  return entries_.try_emplace(waiter.job.info.id, Entry{Peer(waiter.address)}).first->second;
}

void Peers::drop_idle() {
  std::erase_if(entries_, [](const auto& each) {
    const Entry& entry = each.second;
    return !entry.is_watched && entry.peer.state() != State::silent && !entry.peer.answer_due();
  });
}

void Peers::mark_stopped(ledger::Contents& contents) {
  std::map<std::string, Entry> listed;
  for (ledger::Waiter& waiter : contents.waiters) {
    auto known = entries_.extract(waiter.job.info.id);
    if (!known) continue;
    Peer& peer = known.mapped().peer;
    peer.try_again(waiter.address);
    waiter.is_stopped = peer.state() == State::silent || peer.state() == State::gone;
    known.mapped().is_taken_for_stopped = waiter.is_stopped;
    listed.insert(std::move(known));
  }
  entries_ = std::move(listed);
}

void Peers::watch(const ledger::Contents& contents, const std::vector<policy::WaiterId>& watched) {
  for (auto& [id, entry] : entries_) entry.is_watched = false;
  for (const auto position : watched) find(contents.waiters[position]).is_watched = true;
  drop_idle();
  ask_again();
}

void Peers::sound_out(const ledger::Contents& contents, const std::vector<policy::WaiterId>& others) {
  for (const auto position : others) find(contents.waiters[position]).peer.ask();
}

void Peers::tell_starters(const ledger::Contents& contents, const std::vector<policy::WaiterId>& starters) {
  std::map<std::string, sys::Time> told;
  for (const auto position : starters) {
    const ledger::Waiter& starter = contents.waiters[position];
    const std::string& id = starter.job.info.id;
    const auto before = told_starters_.find(id);
    if (before != told_starters_.end() && !sys::passed(before->second + kBetweenTellings)) {
      told.insert(*before);
      continue;
    }
    tell(starter, Question::look_again);
    told.emplace(id, sys::Clock::now());
  }
  told_starters_ = std::move(told);
}

void Peers::ask_again() {
  for (auto& [id, entry] : entries_) {
    if (entry.is_watched) entry.peer.ask();
  }
}

void Peers::ask_those_who_decide() {
  for (auto& [id, entry] : entries_) {
    if (entry.is_watched && entry.peer.state() == State::deciding) entry.peer.ask();
  }
}

PeerNews Peers::listen() {
  PeerNews news;
  for (auto& [id, entry] : entries_) {
    entry.peer.listen();
    const State now = entry.peer.state();
    const bool is_silent = now == State::silent;
    if (now == State::gone && entry.is_watched && !entry.is_taken_for_stopped) news.one_has_left = true;
    if (is_silent) news.one_is_silent = true;
    if (is_silent && !entry.is_taken_for_stopped) news.one_fell_silent = true;
    if (!is_silent && now != State::gone && entry.is_taken_for_stopped) news.one_is_back = true;
  }
  drop_idle();
  return news;
}

bool Peers::is_waiting(const std::string& id) const {
  const auto found = entries_.find(id);
  return found != entries_.end() && found->second.peer.state() == State::waiting;
}

void Peers::add_to(sys::Poll& poll) const {
  for (const auto& [id, entry] : entries_) {
    poll.on(entry.peer.fd());
    poll.until(entry.peer.answer_due());
  }
}

void tell(const ledger::Waiter& waiter, Question question) { tell_at(waiter.address, question); }

void tell_those_who_must_give_way(const Look& look) {
  for (const policy::Verdict& verdict : look.verdicts) {
    const policy::Wait* wait = verdict.wait();
    if (wait == nullptr || wait->stops.empty()) continue;
    for (const ledger::Holder& holder : look.contents.holders) {
      if (!holder.is_leaving && sys::contains(wait->stops, holder.job.info.id))
        tell_at(holder.address, Question::look_again);
    }
  }
}

void tell_all_of_change() {
  const ledger::Contents contents = ledger::read_contents({.detail = ledger::Detail::for_queue});
  for (const auto& waiter : contents.waiters) tell(waiter, Question::note_change);
  for (const auto& holder : contents.holders) {
    if (holder.job.info.is_resumable) tell_at(holder.address, Question::look_again);
  }
}

}  // namespace gpuden::queue
