#include "queue/wait_loop.hpp"

#include "queue/pace.hpp"

namespace gpuden::queue {

void WaitLoop::begin(const Look& look, const Role& role, std::vector<ledger::Link> links, bool is_doubtful) {
  if (role.leads()) {
    holders_ = HolderWatch::closely(std::move(links));
  } else {
    holders_ = waits_only_for_holders(look) ? HolderWatch::from_afar(links) : HolderWatch();
  }
  circumstances_.holders = holders_.sight();
  circumstances_.is_doubtful = is_doubtful;
  const SleepPlan plan = plan_sleep(look, role, circumstances_, sys::Clock::now());
  circumstances_.has_found_one_stopped = false;
  sleep_ = plan.sleep;

  peers_.tell_starters(look.contents, plan.starters);
  peers_.watch(look.contents, plan.watched);
  peers_.sound_out(look.contents, plan.sounded_out);
  for (const WaiterId id : plan.moved_up) tell(look.contents.waiters[id], ledger::Question::note_change);
}

std::optional<Wake> WaitLoop::wait_once(sys::Deadline until) {
  Happenings happened;
  sys::Poll poll;
  holders_.add_to(poll, [&] {
    happened.holder_has_ended = true;
    if (sleep_.leads) publication_.set_answer(ledger::Answer::deciding);
  });
  poll.on(publication_.fd(), [&] { publication_.serve(); });
  peers_.add_to(poll);
  poll.until(until);
  if (!publication_.has_requests()) poll.sleep();
  poll.dispatch();

  happened.requests = publication_.take_requests();
  happened.peers = peers_.listen();
  if (happened.peers.one_fell_silent) circumstances_.has_found_one_stopped = true;
  if (happened.holder_has_ended && !sleep_.leads) holders_ = HolderWatch();
  return note_happenings(sleep_, happened, sys::Clock::now());
}

bool WaitLoop::hear_out(const Look& look) {
  constexpr sys::Duration kBetweenQuestions = 20ms;
  const auto obstacles = find_obstacles(look, look.own);
  const auto has_spoken = [&](WaiterId id) { return has_said_that_it_waits(look.contents.waiters[id]); };
  const sys::Time start = sys::Clock::now();
  const sys::Time give_up = start + pace::kLongestDecision;
  sys::Time next_question = start + kBetweenQuestions;
  while (!std::ranges::all_of(obstacles, has_spoken) && !sys::passed(give_up)) {
    if (wait_once(next_question)) return false;
    if (!sys::passed(next_question)) continue;
    peers_.ask_those_who_decide();
    next_question = sys::Clock::now() + pace::between_checks(kBetweenQuestions, start);
  }
  return true;
}

Wake WaitLoop::sleep(sys::Deadline alarm) {
  while (true) {
    auto wake = wait_once(sys::earliest(alarm, sys::earliest(sleep_.next_question, sleep_.next_look)));
    if (!wake && sys::passed(sleep_.next_look)) wake = sleep_.is_outdated ? Wake::news : Wake::idle;
    if (wake) {
      circumstances_.idle_looks = wake == Wake::idle ? circumstances_.idle_looks + 1 : 0;
      return *wake;
    }
    if (sys::passed(alarm)) return Wake::alarm;
    if (!sys::passed(sleep_.next_question)) continue;
    peers_.ask_again();
    sleep_.next_question = sys::Clock::now() + sleep_.between_questions();
  }
}

void WaitLoop::pause(sys::Duration length) {
  const sys::Time end = sys::from_now(length);
  while (!sys::passed(end) && sys::await_readable(publication_.fd(), end)) publication_.serve();
}

}  // namespace gpuden::queue
