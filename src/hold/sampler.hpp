#pragma once

#include <functional>
#include <optional>
#include <string>

#include "sys/fd.hpp"
#include "sys/process.hpp"

namespace gpuden::hold {

// Has a child that wait() does not see find something out, so that a driver or a file server that hangs keeps
// the keeper from nothing.
class Sampler {
 public:
  Sampler() = default;
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler() { dismiss(); }

  // False if there can be no child just now.
  template <typename Sample>
  bool start(const std::string& title, const std::function<Sample()>& take) {
    static_assert(std::is_trivially_copyable_v<Sample>);
    return start_child(title, [&] {
      const Sample sample = take();
      return std::string(reinterpret_cast<const char*>(&sample), sizeof sample);
    });
  }

  [[nodiscard]] std::optional<pid_t> pid() const { return pid_; }
  [[nodiscard]] int fd() const { return result_.get(); }
  [[nodiscard]] bool is_done() const { return pid_ && sys::is_readable(fd()); }

  // Once it is done. Nothing if the child has failed.
  template <typename Sample>
  std::optional<Sample> finish() {
    Sample sample;
    const bool is_whole = read(fd(), &sample, sizeof sample) == sizeof sample;
    dismiss();
    return is_whole ? std::optional(sample) : std::nullopt;
  }

 private:
  bool start_child(const std::string& title, const std::function<std::string()>& work);
  void dismiss();

  std::optional<pid_t> pid_;
  sys::Fd result_;
};

}  // namespace gpuden::hold
