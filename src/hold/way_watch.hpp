#pragma once

#include <array>
#include <functional>

#include "hold/sampler.hpp"
#include "policy/recent_use.hpp"

namespace gpuden::hold {

// What one look at the queue has shown to a resumable job.
struct WayReport {
  policy::RecentUse use;  // its user's
  sys::Deadline next_look;
  std::array<char, 160> gives_way_to{};  // empty unless it must stop now
};

// Without a function, the job never gives way.
using WayProbe = std::function<WayReport()>;

// Finds out whether a resumable job must give way, and publishes what the others need to foresee that.
//
// Anyone can make it look, but only its own look at the ledger makes it stop. So no user ends another's job.
class WayWatch {
 public:
  WayWatch(const WayProbe& probe, std::string job_id, sys::Time start)
      : probe_(probe), job_id_(std::move(job_id)), last_look_(start), next_look_(start + kRest) {}

  void look_soon() { next_look_ = std::min(next_look_, last_look_ + kRest); }
  // To call at next(), and when fd() is readable. It returns what the job is to give way to, once.
  std::optional<std::string> advance();
  [[nodiscard]] sys::Deadline next() const;
  [[nodiscard]] int fd() const { return sampler_.fd(); }
  [[nodiscard]] std::optional<pid_t> sampler() const { return sampler_.pid(); }

 private:
  static constexpr sys::Duration kRest = 500ms;

  const WayProbe& probe_;
  std::string job_id_;
  sys::Time last_look_;
  sys::Time next_look_;
  Sampler sampler_;
  sys::Fd use_;
  std::optional<sys::Fd> leaving_;
};

}  // namespace gpuden::hold
