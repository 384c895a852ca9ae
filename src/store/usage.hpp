#pragma once

#include <optional>
#include <string>

#include "config/units.hpp"
#include "sys/text.hpp"

namespace gpuden::store {

// What all tries of one run have used. The GPUs' figures are from samples.
struct Usage {
  double gpu_seconds = 0;
  double cpu_seconds = 0;
  config::Bytes peak_memory = 0;  // of the host's
  double seconds = 0;
  double watched = 0;                            // for how many of them the load was known
  double loaded = 0;                             // as if at full load
  std::optional<config::Bytes> peak_gpu_memory;  // on one GPU
  std::optional<config::Bytes> card_memory;      // if it had one whole GPU
  std::optional<int> gpus_used;

  void operator+=(const Usage& more);
  [[nodiscard]] std::optional<double> load_percent() const;
  [[nodiscard]] std::optional<double> cpus() const;
};

// "GPU load 85%, GPU memory 12G, host memory 3.1G, 3.9 CPUs"
std::string describe_usage(const Usage& usage, std::size_t gpus);
// For a job that has succeeded, where its samples leave no doubt.
std::optional<std::string> advise(const Usage& usage, std::size_t gpus);

}  // namespace gpuden::store
