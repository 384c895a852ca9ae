#include "plan/need.hpp"

#include "plan/time_limits.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/ranges.hpp"
#include "sys/text.hpp"

namespace gpuden::plan {
namespace {

using host::Gpu;
using host::Host;

sys::Error impossible(const std::string& message, std::string help = {}) {
  return sys::Error(message, std::move(help), sys::Error::Kind::impossible);
}

std::string list_gpus(const Host& host, const std::map<GpuIndex, std::string>& ruled_out) {
  std::string list = "this host has:";
  for (const auto& gpu : host.gpus) {
    list += format("\n  GPU {}  {}", config::number(gpu.index), gpu.name());
    if (gpu.memory) list += ", " + config::format_size(*gpu.memory);
    if (const auto reason = ruled_out.find(gpu.index); reason != ruled_out.end())
      list += ": " + reason->second;
  }
  return list;
}

std::vector<GpuIndex> resolve_ids(const std::vector<config::Selector>& selectors, const Host& host) {
  std::vector<GpuIndex> named;
  for (const auto& selector : selectors) {
    std::vector<GpuIndex> matches;
    for (const auto& gpu : host.gpus) {
      if (gpu.matches(selector)) matches.push_back(gpu.index);
    }
    if (matches.empty()) throw impossible(format("there is no GPU '{}'", selector.text), list_gpus(host, {}));
    if (matches.size() > 1) {
      throw impossible(format("'{}' starts the UUIDs of GPUs {}", selector.text, host::list_indices(matches)),
                       "give more of the UUID; `gpuden status --json` has them in full");
    }
    if (!sys::contains(named, matches[0])) named.push_back(matches[0]);
  }
  return named;
}

bool has_model(const Gpu& gpu, const Request& request) {
  return !request.model || gpu.matches({config::ModelText{*request.model}});
}

std::optional<std::string> fails_request(const Gpu& gpu, const Request& request, const Host& host,
                                         const grant::Grant& grant) {
  if (!has_model(gpu, request)) {
    return format("not the model '{}'", *request.model);
  }
  if ((request.min_memory || request.share) && !gpu.memory) {
    return format("its memory is unknown, since {}", gpu.vendor == host::kNvidiaName && host.usage_problem
                                                         ? host.usage_problem->text
                                                         : "its driver does not report it");
  }
  // A card sold as 24 GB reports a little less, and one with ECC on up to a sixteenth less.
  if (request.min_memory && *gpu.memory + *gpu.memory / 15 < *request.min_memory) {
    return format("less memory than {}", config::format_size(*request.min_memory));
  }
  if (request.share && *request.share > capacity(gpu, grant))
    return format("only {} MiB can be shared", capacity(gpu, grant) / config::kMiB);
  if (request.share && gpu.compute_mode == host::ComputeMode::exclusive)
    return "its compute mode admits one process, so it cannot be shared";
  if (request.debuggable && gpu.watchdog && !gpu.preempts_in_software()) {
    return format("a display's watchdog stops debuggers, and {} software preemption; see `gpuden doctor`",
                  gpu.capability ? "it is too old for" : "it is not known to have");
  }
  if (request.uuids && !gpu.uuid) return "its UUID is unknown, and --uuids needs it";
  return std::nullopt;
}

std::optional<std::string> is_forbidden(const Gpu& gpu, const grant::Grant& grant,
                                        const config::Settings& settings) {
  if (gpu.unusable_because) return gpu.unusable_because;
  for (const auto& limit : grant.limits) {
    if (limit.forbids(gpu)) return "outside " + limit.source;
  }
  if (const auto* rule = find_exclusion(gpu, settings)) return format("excluded by {}", rule->file);
  return std::nullopt;
}

// A program is built for one vendor, so what happens to be free or large enough must not choose it. The first
// GPU that the request and the grant point to does, and so NVIDIA's before others and discrete before
// integrated.
const Gpu& find_leader(const Request& request, const std::vector<GpuIndex>& named, const Host& host,
                       const grant::Grant& grant, const config::Settings& settings) {
  const Gpu* leader = nullptr;
  for (const auto& gpu : host.gpus) {
    const auto forbids = [&](const grant::Limit& limit) {
      return limit.vendor.empty() && limit.forbids(gpu);
    };
    if ((!named.empty() && !sys::contains(named, gpu.index)) || !has_model(gpu, request) ||
        std::ranges::any_of(grant.limits, forbids))
      continue;
    if (find_exclusion(gpu, settings) == nullptr && (leader == nullptr || !gpu.integrated)) return gpu;
    if (leader == nullptr) leader = &gpu;
  }
  return leader != nullptr ? *leader : host.gpus[0];
}

std::optional<std::string> is_of_another_kind(const Gpu& gpu, const Gpu& leader, const Request& request,
                                              const grant::Grant& grant) {
  if (gpu.vendor != leader.vendor) return "of another vendor; choose it alone with -G or --model";
  if (!request.gpu_ids.empty()) return std::nullopt;
  if (gpu.integrated && !leader.integrated) return "integrated graphics; choose it with -G";
  if (gpu.parent && request.gpu_count > 1 && !grant.names_its_gpus())
    return "a MIG instance, which cannot work together with others";
  return std::nullopt;
}

// A model with too few cards is no use to the job, and so the job must not hold those up in the queue.
void keep_sufficient_models(Need& need, const Host& host) {
  const auto sufficient = [&, all = need.candidates](GpuIndex index) {
    const auto alike = [&](GpuIndex other) { return same_model(host.at(index), host.at(other)); };
    return std::ranges::count_if(all, alike) >= need.gpu_count;
  };
  need.one_model = std::ranges::any_of(need.candidates, sufficient);
  if (!need.one_model) return;
  std::erase_if(need.candidates, [&](GpuIndex index) {
    if (sufficient(index)) return false;
    need.ruled_out[index] = "too few of its model";
    return true;
  });
}

bool asks_for_gpus(const Request& request) {
  return request.gpu_count > 0 || !request.gpu_ids.empty() || request.model || request.min_memory ||
         request.share || request.debuggable;
}

// A list that ascends, as a range does, is only a set, from which the closest GPUs are taken.
std::vector<GpuIndex> find_preference(const Request& request, const std::vector<GpuIndex>& named,
                                      const grant::Grant& grant) {
  if (!request.preferred.empty()) return request.preferred;
  for (const auto* list : {&named, &grant.order}) {
    if (!std::is_sorted(list->begin(), list->end())) return *list;
  }
  return grant.preferred ? std::vector{*grant.preferred} : std::vector<GpuIndex>{};
}

void apply_short_gpus(Need& need, const Request& request, const Host& host, const grant::Grant& grant,
                      const config::Settings& settings) {
  if (!grant.source.empty()) return;
  const std::vector<GpuIndex> short_gpus = find_short_gpus(host, settings);
  if (request.is_long) {
    for (const GpuIndex index : short_gpus) {
      if (std::erase(need.candidates, index) > 0) need.ruled_out[index] = describe_short_gpus(settings);
    }
  } else if (need.preferred.empty() && request.gpu_count.value_or(1) == 1) {
    // So that the others stay free for those who cannot have these.
    need.preferred = short_gpus;
  }
}

void check_cpus(const Need& need, const Host& host, const grant::Grant& grant) {
  if (need.cpu_count > std::ssize(host.cpus.allowed)) {
    throw impossible(format("asked for {} CPUs, but this job may use {} (CPUs {})", need.cpu_count,
                            host.cpus.allowed.size(), sys::format_ranges(host.cpus.allowed)));
  }
  if (grant.cpus && need.cpu_count > *grant.cpus) {
    throw impossible(
        format("asked for {} CPUs, but {} was given {}", need.cpu_count, grant.source, *grant.cpus));
  }
}

void check_gpuless_host(const Request& request, const Host& host, const grant::Grant& grant) {
  if (host.driver_problem) {
    throw impossible(host.driver_problem->text,
                     "an admin must load NVIDIA's driver; -g 0 runs the job without a GPU");
  }
  if (grant.gpu_count > 0)
    throw impossible(format("{} was given GPUs, but this machine has no GPU", grant.source));
  if (asks_for_gpus(request)) {
    throw impossible(host.unlisted_hardware.value_or("this machine has no GPU"),
                     "leave out the GPU options to run on CPUs alone");
  }
}

}  // namespace

bool is_taken_outside(const Need& need, const Gpu& gpu) {
  const bool may_be_busy = need.accepts_busy || need.declared.contains(gpu.index) ||
                           sys::contains(need.reserved, gpu.index) || sys::contains(need.own_use, gpu.index);
  return gpu.in_use() && !may_be_busy;
}

std::string name_counts(int gpus, int cpus) {
  Strings parts;
  if (gpus > 0) parts.push_back(sys::counted(gpus, "GPU"));
  if (cpus > 0) parts.push_back(sys::counted(cpus, "CPU"));
  return sys::join(parts, " and ");
}

config::Bytes capacity(const Gpu& gpu, const grant::Grant& grant) {
  return std::min(gpu.memory.value_or(0), grant.outer_share.value_or(~0ULL));
}

std::optional<int> users_limit(const grant::Grant& grant, const config::Settings& settings) {
  const auto limit = settings.own_rule().gpus;
  if (!limit || !grant.source.empty()) return std::nullopt;
  return limit->value;
}

const config::Exclusion* find_exclusion(const Gpu& gpu, const config::Settings& settings) {
  for (const auto& rule : settings.exclude) {
    if (gpu.falls_under(rule.selector)) return &rule;
  }
  return nullptr;
}

bool is_drained_by(const Gpu& gpu, const config::Drain& drain) {
  const auto names_it = [&](const config::Selector& selector) { return gpu.falls_under(selector); };
  return !drain.gpus || std::ranges::any_of(*drain.gpus, names_it);
}

const config::Drain* find_drain(const Gpu& gpu, const config::Settings& settings) {
  const config::Drain* latest = nullptr;
  for (const auto& drain : settings.drains) {
    if (drain.has_begun() && is_drained_by(gpu, drain)) latest = &drain;
  }
  return latest;
}

const config::Drain* find_next_drain(const Gpu& gpu, const config::Settings& settings) {
  const config::Drain* first = nullptr;
  for (const auto& drain : settings.drains) {
    const bool is_sooner = first == nullptr || drain.from < first->from;
    if (!drain.has_begun() && is_sooner && is_drained_by(gpu, drain)) first = &drain;
  }
  return first;
}

Need determine_need(const Request& request, const Host& host, const grant::Grant& grant,
                    const config::Settings& settings) {
  Need need{.accepts_busy = grant.names_its_gpus(), .cpu_count = request.cpu_count.value_or(0)};
  check_cpus(need, host, grant);
  if (request.gpu_count == 0 || (grant.gpu_count == 0 && !asks_for_gpus(request))) return need;
  if (host.gpus.empty()) check_gpuless_host(request, host, grant);
  if (!host.has_discrete_gpu() && !asks_for_gpus(request) && !grant.gpu_count) {
    const auto is_allowed = [&](const Gpu& gpu) { return find_exclusion(gpu, settings) == nullptr; };
    need.leaves_masks = std::ranges::all_of(host.gpus, is_allowed);
    return need;
  }

  const auto named = resolve_ids(request.gpu_ids, host);
  need.preferred = find_preference(request, named, grant);
  const Gpu& leader = find_leader(request, named, host, grant, settings);
  for (const auto& gpu : host.gpus) {
    auto reason = is_forbidden(gpu, grant, settings);
    if (!reason && !named.empty() && !sys::contains(named, gpu.index)) reason = "not named by -G";
    if (!reason) reason = fails_request(gpu, request, host, grant);
    if (!reason) reason = is_of_another_kind(gpu, leader, request, grant);
    if (reason) need.ruled_out[gpu.index] = *reason;
    if (!reason) need.candidates.push_back(gpu.index);
  }
  apply_short_gpus(need, request, host, grant, settings);
  const auto suitable = static_cast<int>(need.candidates.size());
  const int by_default = std::max(1, std::min(grant.gpu_count.value_or(1), suitable));
  need.gpu_count = request.gpu_count.value_or(named.empty() ? by_default : static_cast<int>(named.size()));
  if (grant.gpu_count && need.gpu_count > *grant.gpu_count) {
    throw impossible(format("asked for {}, but {} was given {}", sys::counted(need.gpu_count, "GPU"),
                            grant.source, grant.gpu_count == 0 ? "none" : std::to_string(*grant.gpu_count)),
                     grant.doubt.value_or(list_gpus(host, need.ruled_out)));
  }
  if (const auto limit = users_limit(grant, settings); limit && need.gpu_count > *limit) {
    const auto rule = settings.own_rule().gpus.value_or(config::Limit<int>{});
    throw impossible(format("asked for {}, but this host allows {} {}", sys::counted(need.gpu_count, "GPU"),
                            rule.whom(), *limit),
                     "that is " + rule.place);
  }
  if (suitable < need.gpu_count) {
    throw impossible(format("asked for {}, but {} can be had", sys::counted(need.gpu_count, "GPU"),
                            suitable == 0 ? "none" : format("only {}", suitable)),
                     list_gpus(host, need.ruled_out));
  }
  need.mixes_rather_than_waits = grant.gpu_count && !grant.names_its_gpus();
  if (!need.mixes_rather_than_waits) keep_sufficient_models(need, host);
  return need;
}

}  // namespace gpuden::plan
