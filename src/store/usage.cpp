#include "store/usage.hpp"

#include <algorithm>

#include "sys/format.hpp"

namespace gpuden::store {

void Usage::operator+=(const Usage& more) {
  gpu_seconds += more.gpu_seconds;
  cpu_seconds += more.cpu_seconds;
  peak_memory = std::max(peak_memory, more.peak_memory);
  seconds += more.seconds;
  watched += more.watched;
  loaded += more.loaded;
  peak_gpu_memory = std::max(peak_gpu_memory, more.peak_gpu_memory);
  card_memory = more.card_memory;
  gpus_used = std::max(gpus_used, more.gpus_used);
}

std::optional<double> Usage::load_percent() const {
  if (watched <= 0) return std::nullopt;
  return 100 * loaded / watched;
}

std::optional<double> Usage::cpus() const {
  if (seconds <= 0) return std::nullopt;
  return cpu_seconds / seconds;
}

std::string describe_usage(const Usage& usage, std::size_t gpus) {
  Strings parts;
  if (gpus > 0) {
    const auto load = usage.load_percent();
    parts.push_back("mean GPU load " + (load ? format("{:.0f}%", *load) : "unknown"));
    parts.push_back("peak GPU memory " +
                    (usage.peak_gpu_memory ? config::format_size(*usage.peak_gpu_memory) : "unknown"));
  }
  parts.push_back("peak host memory " + config::format_size(usage.peak_memory));
  if (const auto cpus = usage.cpus()) parts.push_back(format("{:.1f} CPUs", *cpus));
  return sys::join(parts, ", ");
}

std::optional<std::string> advise(const Usage& usage, std::size_t gpus) {
  constexpr double kShortestWatch = 3;
  constexpr double kLightLoad = 30;
  if (usage.watched < std::max(kShortestWatch, usage.seconds / 2) || !usage.gpus_used) return std::nullopt;
  if (usage.gpus_used == 0)
    return "it was never seen to use a GPU; if it needs none, -g 0 spares it the queue";
  if (std::cmp_less(*usage.gpus_used, gpus))
    return format("it was seen to use only {0} of its {1} GPUs; -g {0} would start sooner", *usage.gpus_used,
                  gpus);

  if (!usage.peak_gpu_memory || !usage.card_memory || usage.load_percent() >= kLightLoad) return std::nullopt;
  // With room for what fell between two samples.
  const config::Bytes gib = *usage.peak_gpu_memory * 3 / 2 / config::kGiB + 1;
  if (gib * config::kGiB > *usage.card_memory / 2) return std::nullopt;
  return format("it would fit --share {}G, and could then start beside other jobs", gib);
}

}  // namespace gpuden::store
