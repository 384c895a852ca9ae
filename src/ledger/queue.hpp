#pragma once

#include <functional>
#include <map>

#include "ledger/desk.hpp"
#include "ledger/lease.hpp"
#include "ledger/line.hpp"
#include "sys/child.hpp"

namespace gpuden::ledger {

constexpr sys::Duration kOutsideUsePeriod = std::chrono::seconds(2);

// What has no holder and no earlier claimant.
struct Offer {
  std::vector<std::string> gpus;
  std::vector<int> cpus;
};

// What a job would be offered if it joined the queue now. It takes nothing, and holds up nobody.
Offer preview(const Record& waiting);

struct Pick {
  std::optional<Record> running;  // the job, with what it takes
  bool look_again = false;        // it refused for a reason that can end without an event in the ledger
};

// One job's place in the queue, from arrival to lease.
class Queue {
 public:
  explicit Queue(Record waiting);

  struct Client {
    // Called only when the offer is large enough by count.
    std::function<Pick(const Offer&)> pick;
    // Called once the job really has to wait, and again when its place has changed.
    std::function<void(std::size_t place)> report;
  };
  // Nothing if the deadline passes. Jobs ahead that are just starting are waited for even then.
  std::optional<Lease> wait(const Client& client, sys::Deadline deadline);

  [[nodiscard]] std::size_t place() const { return line_.size() + 1; }
  // Keeps the jobs behind from taking us for stopped while `pick` is slow.
  sys::Chore chore();

 private:
  enum class Obstacle { holders, jobs_ahead, outside_use, lost_race };

  std::optional<Lease> attempt(const Client& client, const Line::Claims& claims);
  bool is_free(const std::string& name);
  void schedule_checks();
  void sleep(sys::Deadline deadline);

  Record record_;
  std::vector<sys::Fd> posting_;
  Desk desk_;
  Line line_;
  std::map<std::string, sys::Fd> holders_;  // connections to the leases in our way
  sys::Fd unconnected_;
  bool unwatchable_holder_ = false;
  Obstacle obstacle_ = Obstacle::lost_race;
  int races_lost_ = 0;
  bool stuck_ = false;
  sys::Deadline next_check_;
};

}  // namespace gpuden::ledger
