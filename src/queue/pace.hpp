#pragma once

#include <algorithm>

#include "sys/clock.hpp"

// How often a waiting job checks on what sends no event. Each period grows with the job's rank, so the cost
// of a whole queue grows only with the logarithm of its length.
namespace gpuden::queue::pace {

// A leader rereads the settings and the history, and a job that has barred GPUs asks the driver again.
constexpr sys::Duration kReview = 2s;

// How long a job waits for one in its way that neither starts nor says that it cannot.
constexpr sys::Duration kLongestDecision = 10s;

// Between two questions to the jobs that it watches. Each user has a leader, so only that one must be quick.
constexpr sys::Duration kBetweenLeadersQuestions = 500ms;
inline sys::Duration between_followers_questions(std::size_t rank) {
  constexpr std::size_t kLastQuickRank = 8;
  return 700ms + 400ms * (std::max(rank, kLastQuickRank) - kLastQuickRank);
}

// From a holder's end to a sleeping follower's first question.
inline sys::Duration before_first_question(std::size_t rank) { return 100ms + 2ms * rank; }

// A listing can skip a name, and the order shifts with time, so a leader also looks without a cause: soon
// after an event, and then ever less often. Each decides for the whole queue, so all but the first soon rest.
inline sys::Duration before_leaders_look(std::size_t rank, std::size_t waiters, int idle_looks,
                                         bool is_unsure) {
  const sys::Duration first = is_unsure ? 10ms : 1s;
  const int doublings = rank == 0 ? idle_looks : 2 * idle_looks;
  const sys::Duration longest = std::max<sys::Duration>(10s, 30ms * waiters) * (2 * rank + 1);
  return std::min<sys::Duration>(first * (1 << std::min(doublings, 20)), longest);
}

// Many jobs may arrive at once, and a leader looks once for several.
inline sys::Duration between_looks_for_news(std::size_t rank, std::size_t waiters) {
  return 100us * waiters * (rank + 1);
}

// A follower looks only to learn its place and its rank, and a look costs more in a longer queue.
inline sys::Duration before_followers_look(std::size_t rank, std::size_t waiters) {
  return std::max<sys::Duration>(500ms, 100ms * rank * waiters);
}

// A job has just left the queue or the host, so another is probably starting, and should have the CPU.
inline sys::Duration head_start(std::size_t waiters) { return waiters > 32 ? 10ms : 3ms; }

// Between two checks on a job whose answer is overdue. Many may wait for one that is short of CPU, and must
// not take that from it.
inline sys::Duration between_checks(sys::Duration shortest, sys::Time since) {
  return std::max(shortest, (sys::Clock::now() - since) / 4);
}

inline sys::Duration after_misses(int misses) {
  return std::min<sys::Duration>(1ms * (1 << std::min(misses, 9)), 500ms);
}

}  // namespace gpuden::queue::pace
