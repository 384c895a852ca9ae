#include <algorithm>

#include "grant/ids.hpp"
#include "grant/pbs_vnodes.hpp"
#include "sys/text.hpp"

namespace gpuden::grant {
namespace {

using Shares = std::vector<VnodeShare>;

std::optional<std::string> job_id(const Context& context) {
  // Slurm's PBS emulation sets the id, but no cookie.
  if (kTorque.job_id(context) || (kSlurm.job_id(context) && !context.variable("PBS_JOBCOOKIE")))
    return std::nullopt;
  return context.variable("PBS_JOBID");
}

Evidence evidence(const Context& context) {
  return context.names_file("PBS_NODEFILE") ? Evidence::strong : Evidence::none;
}

// The cgroups hook exports full UUIDs, or an empty mask, and keeps a copy beside the node file.
std::optional<std::string> mask_from_cgroups_hook(const Context& context) {
  constexpr std::string_view kSetting = "CUDA_VISIBLE_DEVICES=";
  const std::string copy =
      context.machine.read(context.variable("PBS_NODEFILE").value_or("/") + ".env").value_or("");
  for (const auto word : sys::words(copy)) {
    if (word.starts_with(kSetting)) return std::string(word.substr(kSetting.size()));
  }
  auto mask = context.mask();
  const Ids ids = split_ids(mask.value_or(""));
  const auto is_here = [&](const std::string& id) {
    return std::ranges::any_of(context.host.gpus, [&](const auto& gpu) { return gpu.uuid == id; });
  };
  return std::ranges::all_of(ids, is_here) ? mask : std::nullopt;
}

template <typename Condition>
Shares those_that(const Shares& shares, Condition condition) {
  Shares chosen;
  std::copy_if(shares.begin(), shares.end(), std::back_inserter(chosen), condition);
  return chosen;
}

bool names_gpus(const VnodeShare& share) { return !share.gpu_id.empty(); }

Gpus gpus_of(const Shares& shares, const Context& context) {
  std::string ids;
  for (const auto& share : shares) ids += " " + share.gpu_id;
  return resolve(split_ids(ids), in_pci_order(context.host), context.host, "gpu_id =" + ids);
}

// "2:ngpus=1+1:ngpus=2" asks for 4. Of a job on several hosts, only the most that one chunk asks for is known
// to be here.
std::optional<int> requested_gpus(const PbsPlacement& placement, bool spans_hosts) {
  std::optional<int> requested;
  for (const auto chunk : sys::split(placement.select, '+')) {
    const auto each = amount_in_chunk(chunk, "ngpus");
    if (!each) continue;
    const int copies =
        std::min<int>(sys::to_number<std::uint16_t>(chunk.substr(0, chunk.find(':'))).value_or(1), 1024);
    requested = spans_hosts ? std::max(requested.value_or(0), *each)
                            : std::min(requested.value_or(0) + copies * *each, 1 << 16);
  }
  return requested;
}

// `excl` gives a job its vnodes, and `exclhost` their hosts. A vnode of another queue keeps its GPU even so.
std::optional<Gpus> gpus_to_itself(const PbsPlacement& placement, const Given& given,
                                   const Context& context) {
  const auto place = sys::split(placement.place, ':');
  if (!sys::contains(place, "exclhost") && !sys::contains(place, "excl")) return std::nullopt;
  const Shares named = those_that(placement.shares, names_gpus);
  const auto serves_job = [&](const VnodeShare& share) {
    return share.queue.empty() || share.queue == given.queue;
  };
  if (!named.empty()) return gpus_of(those_that(named, serves_job), context);
  const bool has_host = sys::contains(place, "exclhost") || given.cpus >= context.host.cpus.online;
  return has_host ? std::optional(every_gpu(context.host)) : std::nullopt;
}

void take_assigned(const Shares& assigned, const Context& context, Given& given) {
  if (std::ranges::all_of(assigned, names_gpus)) {
    given.gpus = gpus_of(assigned, context);
    given.mask_role = MaskRole::superseded;
    return;
  }
  for (const auto& share : assigned) given.gpu_count = given.gpu_count.value_or(0) + share.ngpus.value_or(0);
}

// PBS may send any number of jobs to these vnodes, so each has to lease its GPUs as one outside PBS does. If
// the vnodes' own are too few for the count, they say nothing.
void take_uncounted(const Shares& named, int count, const Context& context, Given& given) {
  given.gpu_count = count;
  if (named.empty()) return;
  Gpus gpus = gpus_of(named, context);
  if (std::ssize(gpus) < count) return;
  given.among = std::move(gpus);
  given.mask_role = MaskRole::superseded;
}

// The first of these that applies decides.
void take_placement(const PbsPlacement& placement, const Context& context, Given& given) {
  const Shares& shares = placement.shares;
  int cpus = 0;
  for (const auto& share : shares) cpus += share.ncpus;
  if (cpus > 0) given.cpus = cpus;

  const Shares assigned = those_that(shares, [](const VnodeShare& share) { return share.ngpus > 0; });
  if (!assigned.empty()) return take_assigned(assigned, context, given);

  const auto requested = requested_gpus(placement, given.spans_hosts);
  const auto says_none = [](const VnodeShare& share) { return share.ngpus == 0; };
  if (requested == 0 || std::ranges::any_of(shares, says_none)) {
    given.gpu_count = 0;
    return;
  }
  given.to_itself = gpus_to_itself(placement, given, context);
  if (given.to_itself) return;

  const Shares named = those_that(shares, names_gpus);
  const auto offers = [](const VnodeShare& share) { return share.offers_ngpus; };
  if (requested && !placement.assigns_ngpus)
    return take_uncounted(named, *requested, context, given);  // sched_config lacks ngpus

  // A vnode that does not offer `ngpus` can give its GPU in no other way than by taking the job.
  const Shares bare = those_that(named, std::not_fn(offers));
  if (!bare.empty())
    return take_uncounted(bare, static_cast<int>(gpus_of(bare, context).size()), context, given);

  if (!placement.assigns_ngpus && std::ranges::none_of(shares, offers)) return;
  given.gpu_count = 0;
  given.has_not_asked = !requested;
  given.is_on_queues_gpu =
      std::ranges::any_of(named, [&](const VnodeShare& share) { return share.queue == given.queue; });
}

Given read(const Context& context) {
  const std::string job = job_id(context).value_or("");
  const auto nodes = read_lines(context, "PBS_NODEFILE").value_or(Strings{});
  Given given{.mask_role = MaskRole::perhaps_stale,
              .cpus = context.count("NCPUS"),
              .queue = context.variable("PBS_QUEUE"),
              .spans_hosts = names_other_hosts(nodes, context.host)};
  const auto from_hook = placement_from_hook(context, job);
  if (from_hook) take_placement(*from_hook, context, given);
  // A job that is known to have no GPUs, or certain ones, can only have brought its mask along.
  const auto mask =
      given.gpus || given.among || given.gpu_count == 0 ? std::nullopt : mask_from_cgroups_hook(context);
  if (mask && !(mask->empty() && given.gpu_count > 0)) {
    given.gpus = resolve_mask(*mask, context);
    given.gpu_count.reset();
  } else if (!from_hook) {
    const auto from_server = placement_from_server(context, job);
    given.lacks_qstat = !from_server;
    if (from_server) take_placement(*from_server, context, given);
  }
  return given;
}

}  // namespace

const Scheduler kPbs{"pbs", "PBS", {"pbs_mom"}, false, job_id, evidence, read};

}  // namespace gpuden::grant
