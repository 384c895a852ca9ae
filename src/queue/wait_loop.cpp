#include "queue/wait_loop.hpp"

#include <bit>

#include "policy/order.hpp"
#include "queue/pace.hpp"
#include "sys/text.hpp"

namespace gpuden::queue {
namespace {

using namespace std::chrono_literals;

// The nearest ones that stand before this job, by the queue's order or by arrival.
std::vector<WaiterId> jobs_before(const Look& look) {
  constexpr std::size_t kMost = 256;
  const auto& waiters = look.input.state().waiters;
  std::vector<WaiterId> before;
  for (const WaiterId id : policy::put_in_order(look.input.state())) {
    const bool is_ahead = look.verdicts[id].place < look.verdict().place;
    const bool is_rival = waiters[id].pool == waiters[look.own].pool && !waiters[id].is_stopped;
    if (is_rival && (is_ahead || policy::arrived_before(waiters[id], waiters[look.own])))
      before.push_back(id);
  }
  if (before.size() > kMost) before.resize(kMost);
  return before;
}

// Whether only a running job's end can help, whatever the other waiting jobs do.
bool waits_for_holders(const Look& look) {
  using enum policy::Reason;
  const policy::Wait* wait = look.verdict().wait();
  if (wait == nullptr || !find_starters(look.input.state(), look.verdicts, look.own).empty()) return false;
  return wait->reason == gpus_held || wait->reason == cpus_held || wait->reason == users_limit;
}

// A follower learns that it has moved up only when it looks, and until then it checks too seldom for its
// rank.
void wake_those_near_the_front(const Look& look, const Role& role) {
  for (std::size_t position = 1; position < role.followers.size(); ++position) {
    if (position <= 4 || std::has_single_bit(position))
      tell(look.contents.waiters[role.followers[position]], ledger::Question::note_change);
  }
}

}  // namespace

void WaitLoop::forget_requests() {
  publication_.take_requests();
  is_outdated_ = false;
}

void WaitLoop::tell_starters(const Look& look) {
  peers_.tell_starters(look.contents, find_starters(look.input.state(), look.verdicts, look.own));
}

sys::Duration WaitLoop::between_questions() const {
  return leads_ ? pace::kBetweenLeadersQuestions : pace::between_followers_questions(rank_);
}

void WaitLoop::watch_peers(const Look& look, const Role& role, bool is_doubtful) {
  const policy::State& state = look.input.state();
  std::vector<WaiterId> watched = find_obstacles(state, look.verdicts, look.own);
  if (role.leads()) {
    // The first leader asks them for all, and each other one makes sure that the leader before it is awake.
    const auto all = find_all_obstacles(state, look.verdicts, look.own);
    if (role.rank == 0) {
      watched.insert(watched.end(), all.begin(), all.end());
    } else if (!all.empty() || !watched.empty()) {
      if (!is_doubtful && look.start() == nullptr) watched.clear();
      watched.push_back(role.other_leaders.at(role.rank - 1));
    }
  } else {
    // Of many who have one job in their way, only the first asks it.
    const auto left_to_predecessor = find_obstacles(state, look.verdicts, *role.predecessor);
    if (!is_doubtful)
      std::erase_if(watched, [&](WaiterId id) { return sys::contains(left_to_predecessor, id); });
    watched.push_back(*role.predecessor);
  }
  peers_.watch(look.contents, watched);
  if (std::exchange(has_found_one_stopped_, false)) peers_.sound_out(look.contents, jobs_before(look));
  next_question_.reset();
  if (!watched.empty()) next_question_ = last_look_ + between_questions();
}

void WaitLoop::watch_as_leader(const Look& look, std::vector<ledger::Link> links) {
  holders_ = HolderWatch::closely(std::move(links));
  const bool expects_a_start = !find_starters(look.input.state(), look.verdicts, look.own).empty();
  const bool has_no_cause = holders_.is_empty() && !peers_.watches_any();
  sys::Duration delay =
      pace::before_leaders_look(rank_, waiters_, idle_looks_, expects_a_start || has_no_cause);
  if (holders_.needs_clock()) delay = std::min<sys::Duration>(delay, 500ms);
  next_look_ = last_look_ + delay;
}

void WaitLoop::watch_as_follower(const Look& look, const std::vector<ledger::Link>& links) {
  auto from_afar = waits_for_holders(look) ? HolderWatch::from_afar(links) : std::nullopt;
  holders_ = from_afar ? std::move(*from_afar) : HolderWatch();
  if (holders_.is_empty()) {
    next_look_ = last_look_ + pace::before_followers_look(rank_, waiters_);
  } else {
    next_look_.reset();
    next_question_.reset();
  }
}

void WaitLoop::begin(const Look& look, const Role& role, std::vector<ledger::Link> links, bool is_doubtful) {
  leads_ = role.leads();
  rank_ = role.rank;
  waiters_ = look.contents.waiters.size();
  last_look_ = sys::Clock::now();
  tell_starters(look);
  watch_peers(look, role, is_doubtful);
  if (!leads_) return watch_as_follower(look, links);
  watch_as_leader(look, std::move(links));
  if (rank_ == 0 && idle_looks_ == 1) wake_those_near_the_front(look, role);
}

// A follower does not look yet. The leaders see to the GPU, unless they are stopped, so it asks its
// predecessor.
std::optional<WaitLoop::Wake> WaitLoop::note_holders_end() {
  if (leads_) return is_outdated_ || peers_.any_is_silent() ? Wake::news : Wake::holder_ended;
  holders_ = HolderWatch();
  next_question_ = sys::Clock::now() + pace::before_first_question(rank_);
  next_look_ = sys::earliest(next_look_, sys::Clock::now() + pace::before_followers_look(rank_, waiters_));
  return std::nullopt;
}

std::optional<WaitLoop::Wake> WaitLoop::wait_once(sys::Deadline until) {
  std::vector<pollfd> fds{sys::readable(publication_.fd())};
  peers_.add_descriptors(fds);
  const std::size_t first_holder = fds.size();
  holders_.add_descriptors(fds);
  if (!publication_.has_requests()) sys::wait_for(fds, sys::earliest(until, peers_.answer_due()));
  const auto is_ready = [](const pollfd& fd) { return fd.revents != 0; };
  const bool holder_has_ended = std::any_of(fds.begin() + std::ptrdiff_t(first_holder), fds.end(), is_ready);

  if (holder_has_ended && leads_) publication_.set_answer(ledger::Answer::deciding);
  if (is_ready(fds[0])) publication_.serve();
  const Publication::Requests requests = publication_.take_requests();
  const Peers::News news = peers_.listen();
  if (requests.note_change) {
    is_outdated_ = true;
    next_look_ = sys::earliest(next_look_, last_look_ + pace::between_looks_for_news(rank_, waiters_));
  }
  has_found_one_stopped_ = has_found_one_stopped_ || news.one_fell_silent;

  if (news.one_fell_silent || news.one_is_back) return Wake::news;
  if (holder_has_ended && !news.one_has_left) {
    if (const auto wake = note_holders_end()) return wake;
  }
  if (requests.look_again) return Wake::nudged;
  if (news.one_has_left) return Wake::job_left;
  return std::nullopt;
}

bool WaitLoop::hear_out(const Look& look) {
  constexpr sys::Duration kBetweenQuestions = 20ms;
  const auto obstacles = find_obstacles(look.input.state(), look.verdicts, look.own);
  const auto has_spoken = [&](WaiterId id) { return has_said_that_it_waits(look.contents.waiters[id]); };
  const sys::Time start = sys::Clock::now();
  const sys::Time give_up = start + pace::kLongestDecision;
  sys::Time next_question = start + kBetweenQuestions;
  while (!std::all_of(obstacles.begin(), obstacles.end(), has_spoken) && !sys::passed(give_up)) {
    if (wait_once(next_question)) return false;
    if (!sys::passed(next_question)) continue;
    peers_.ask_those_who_decide();
    next_question = sys::Clock::now() + pace::between_checks(kBetweenQuestions, start);
  }
  return true;
}

void WaitLoop::ask_if_due() {
  if (!sys::passed(next_question_)) return;
  peers_.ask_again();
  next_question_ = sys::Clock::now() + between_questions();
}

WaitLoop::Wake WaitLoop::sleep(sys::Deadline alarm) {
  while (true) {
    auto wake = wait_once(sys::earliest(alarm, sys::earliest(next_question_, next_look_)));
    if (!wake && sys::passed(next_look_)) wake = is_outdated_ ? Wake::news : Wake::idle;
    if (wake) {
      idle_looks_ = wake == Wake::idle ? idle_looks_ + 1 : 0;
      return *wake;
    }
    if (sys::passed(alarm)) return Wake::alarm;
    ask_if_due();
  }
}

void WaitLoop::pause(sys::Duration length) {
  const sys::Time end = sys::Clock::now() + length;
  auto visitors = sys::readable(publication_.fd());
  while (!sys::passed(end) && sys::wait_for({&visitors, 1}, end)) publication_.serve();
}

}  // namespace gpuden::queue
