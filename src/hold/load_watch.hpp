#pragma once

#include <functional>

#include "hold/sampler.hpp"
#include "policy/idleness.hpp"
#include "policy/shares.hpp"

namespace gpuden::hold {

// How to find out what a lease's GPUs are doing. Without a function, nothing is watched.
struct LoadProbe {
  std::function<policy::LoadSample()> sample;
  std::optional<sys::Duration> idle_limit;  // until a sample says otherwise
};

// What a lease is warned of, or ended for.
struct Complaint {
  enum class Kind { idle, crowding };
  Kind kind = Kind::idle;
  bool is_final = false;
  std::string text;  // "idle for over 2h00m while others waited, ...", or a whole warning
};

// Takes a sample now and then.
class LoadWatch {
 public:
  LoadWatch(const LoadProbe& probe, std::string job_id, sys::Time start)
      : probe_(probe), job_id_(std::move(job_id)), idleness_(start, probe.idle_limit) {}

  // To call at next(), and when fd() is readable. It never waits.
  std::optional<Complaint> advance();
  [[nodiscard]] sys::Deadline next() const;
  [[nodiscard]] int fd() const { return sampler_.fd(); }

  [[nodiscard]] std::optional<pid_t> sampler() const { return sampler_.pid(); }
  [[nodiscard]] policy::Footprint footprint() const { return idleness_.footprint(); }

 private:
  std::optional<Complaint> note(const std::optional<policy::LoadSample>& taken);

  const LoadProbe& probe_;
  std::string job_id_;
  policy::Idleness idleness_;
  policy::Crowding crowding_;
  Sampler sampler_;
  sys::Time asked_at_;
  sys::Time rest_until_;
};

}  // namespace gpuden::hold
