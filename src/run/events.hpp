#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "state/host_status.hpp"
#include "sys/error.hpp"

// What a job has to tell. It never prints.
namespace gpuden::run {

// Where one waiting job stands, among all the others.
struct Standing {
  state::HostStatus host;
  state::JobStatus job;
};

struct Notice {
  std::string text;
};

// The job has to wait. Told once.
struct Queued {
  Standing standing;
};

// Its place has changed since.
struct Moved {
  int gpu_count = 0;
  int cpu_count = 0;
  std::size_t place = 0;
};

struct Started {
  std::string id;
  std::vector<host::GpuIndex> gpus;
  std::optional<std::string> model;
  std::vector<int> cpus;
  int threads = 0;
  config::Terms terms;
};

using Event = std::variant<Notice, Queued, Moved, Started>;

// One that has no function hears nothing, and spares the job the work of finding out.
struct Listener {
  std::function<void(const Event&)> hear;

  void tell(const Event& event) const {
    if (hear) hear(event);
  }
  void notice(std::string text) const { tell(Notice{std::move(text)}); }
};

// The job's patience has run out.
class Busy : public sys::Error {
 public:
  Busy(const std::string& message, Standing standing)
      : sys::Error(message, {}, Kind::busy), standing_(std::make_shared<Standing>(std::move(standing))) {}

  [[nodiscard]] const Standing& standing() const { return *standing_; }

 private:
  std::shared_ptr<const Standing> standing_;
};

}  // namespace gpuden::run
