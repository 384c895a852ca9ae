#pragma once

#include "queue/roles.hpp"

// What a waiting job does between two looks at the ledger, as pure functions. wait_loop.hpp carries it out.
namespace gpuden::queue {

// How the job will learn that a holder has ended.
enum class HolderSight { none, by_event, by_clock };

// Whether a follower has nothing to do until then, whatever the other waiting jobs do.
bool waits_only_for_holders(const Look& look);

// What the look does not show.
struct Circumstances {
  HolderSight holders = HolderSight::none;
  bool is_doubtful = false;  // it checks for itself on all that are in its way
  bool has_found_one_stopped = false;
  int idle_looks = 0;  // in a row, for which nothing had called
};

struct Sleep {
  bool leads = false;
  std::size_t rank = 0;
  std::size_t waiters = 0;
  sys::Time last_look;
  sys::Deadline next_question;  // to the watched jobs
  sys::Deadline next_look;
  bool is_outdated = false;  // a job has arrived or changed since the last look

  [[nodiscard]] sys::Duration between_questions() const;
};

struct SleepPlan {
  std::vector<WaiterId> starters;     // are told to look again
  std::vector<WaiterId> watched;      // are asked for signs of life, and their leaving wakes this job
  std::vector<WaiterId> sounded_out;  // are asked once
  std::vector<WaiterId> moved_up;     // are told that the queue has changed
  Sleep sleep;
};

SleepPlan plan_sleep(const Look& look, const Role& role, const Circumstances& circumstances, sys::Time now);

// What has happened to the jobs that it is in touch with.
struct PeerNews {
  bool one_has_left = false;
  bool one_fell_silent = false;
  bool one_is_back = false;
  bool one_is_silent = false;
};

// What its visitors have asked for.
struct Requests {
  bool look_again = false;
  bool note_change = false;
};

struct Happenings {
  bool holder_has_ended = false;
  PeerNews peers;
  Requests requests;
};

enum class Wake {
  holder_ended,  // and all else is as it was at the last look, as far as a leader can tell
  job_left,
  nudged,  // by a job that thinks this one can start
  news,
  idle,  // nothing has happened for a while
  alarm,
};

// Nothing if the job sleeps on, perhaps for a shorter time.
std::optional<Wake> note_happenings(Sleep& sleep, const Happenings& happened, sys::Time now);

// What a leader keeps in mind, to decide on when a holder ends.
ledger::Contents remember(Look look);

}  // namespace gpuden::queue
