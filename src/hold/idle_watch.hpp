#pragma once

#include <functional>

#include "policy/idleness.hpp"
#include "sys/fd.hpp"
#include "sys/process.hpp"

namespace gpuden::hold {

// How to find out what a lease's GPUs are doing. Without a function, nothing is watched.
struct LoadProbe {
  std::function<policy::LoadSample()> sample;
  std::optional<sys::Duration> idle_limit;  // until a sample says otherwise
};

// Takes a sample now and then. Each is taken by a child that wait() does not see, so a driver that hangs
// keeps the keeper from nothing.
class IdleWatch {
 public:
  IdleWatch(const LoadProbe& probe, std::string job_id, sys::Time start)
      : probe_(probe), job_id_(std::move(job_id)), idleness_(start, probe.idle_limit) {}
  IdleWatch(const IdleWatch&) = delete;
  IdleWatch& operator=(const IdleWatch&) = delete;
  ~IdleWatch() { dismiss_sampler(); }

  // To call at next(), and when fd() is readable. It never waits.
  policy::Idleness::Step advance();
  [[nodiscard]] sys::Deadline next() const;
  [[nodiscard]] int fd() const { return result_.get(); }

  [[nodiscard]] std::optional<pid_t> sampler() const { return sampler_; }
  [[nodiscard]] policy::IdleTime time() const { return idleness_.time(); }
  // "idle for over 2h00m while others waited, ..."
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] std::string warning() const;

 private:
  bool start_sampler();
  void dismiss_sampler();

  const LoadProbe& probe_;
  std::string job_id_;
  policy::Idleness idleness_;
  std::optional<pid_t> sampler_;
  sys::Fd result_;
  sys::Time asked_at_;
  sys::Time rest_until_;
};

}  // namespace gpuden::hold
