#pragma once

#include <functional>
#include <map>

#include "ledger/desk.hpp"
#include "ledger/lease.hpp"
#include "ledger/line.hpp"
#include "ledger/lookout.hpp"
#include "sys/child.hpp"

namespace gpuden::ledger {

constexpr sys::Duration kOutsideUsePeriod = std::chrono::seconds(2);

// What has no holder, or room for a sharer, and no earlier claimant.
struct Offer {
  std::vector<std::string> gpus;
  std::vector<int> cpus;
  std::map<std::string, config::Bytes> declared;  // by the sharers of those that have some
};

// What a job would be offered if it joined the queue now. It takes nothing, and holds up nobody.
Offer preview(const Record& waiting, const Terms& terms);

struct Pick {
  std::optional<Record> running;  // the job, with what it takes
  bool look_again = false;        // it refused for a reason that can end without an event in the ledger
};

// One job's place in the queue, from arrival to lease.
class Queue {
 public:
  Queue(Record waiting, Terms terms);

  struct Client {
    // Called only when the offer is large enough by count.
    std::function<Pick(const Offer&)> pick;
    // Called once the job really has to wait, and again when its place has changed.
    std::function<void(std::size_t place)> report;
  };
  // Nothing if the deadline passes. Jobs ahead that are just starting are waited for even then.
  std::optional<Lease> wait(const Client& client, sys::Deadline deadline);

  [[nodiscard]] std::size_t place() const { return line_.size() + 1; }
  // Anyone's, when this job arrived.
  [[nodiscard]] bool saw_reservation() const { return line_.saw_reservation(); }
  [[nodiscard]] bool at_users_limit() const { return obstacle_ == Obstacle::users_limit; }

  // Keeps the jobs behind from taking us for stopped while `pick` is slow.
  sys::Chore chore();

 private:
  enum class Obstacle { holders, jobs_ahead, outside_use, users_limit, lost_race };

  std::optional<Lease> attempt(const Client& client, const Line::Claims& claims);
  std::optional<Lease> take(const Record& running);
  bool is_held_up_anyway();
  void look_past_jobs_ahead();

  void schedule_checks();
  void sleep(sys::Deadline deadline);

  Record record_;
  Terms terms_;
  std::vector<sys::Fd> posting_;
  Desk desk_;
  Line line_;
  Lookout lookout_;
  Lookout from_afar_;  // at the leases that only the front of the queue watches closely
  std::size_t place_at_last_check_ = 0;
  Obstacle obstacle_ = Obstacle::lost_race;
  int races_lost_ = 0;
  bool doubts_jobs_ahead_ = true;
  bool stuck_ = false;
  sys::Deadline next_check_;
};

}  // namespace gpuden::ledger
