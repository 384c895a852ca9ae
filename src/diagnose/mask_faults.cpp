#include "diagnose/fault.hpp"
#include "grant/ids.hpp"
#include "grant/rank.hpp"
#include "host/cuda_mask.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

constexpr std::string_view kMask = "CUDA_VISIBLE_DEVICES";

std::string quote(const Scene& scene, std::string_view name) {
  const auto value = sys::lookup(scene.environment, name);
  return value ? format("{}='{}'", name, *value) : format("{} is not set", name);
}

Verdict check_grant(const Scene& scene) {
  // A missing driver or permission explains it better.
  if (!scene.grant_problem || scene.host.driver_problem ||
      scene.grant_problem->kind() == sys::Error::Kind::locked_gpu)
    return std::nullopt;
  return Sighting{Severity::error, "", {scene.grant_problem->what()}};
}

Verdict check_unassigned(const Scene& scene) {
  if (scene.grant.source.empty() || (scene.grant.limits.empty() && !scene.grant.gpu_count))
    return std::nullopt;
  const auto visible = scene.visible();
  const std::string seen = format(
      "{} shows it GPUs {}; {}", scene.has_nvidia() ? "CUDA" : "the runtime", host::list_indices(visible),
      quote(scene, sys::words(host::vendor_named(scene.host.main_vendor()).mask_variables)[0]));
  for (const auto& limit : scene.grant.limits) {
    if (std::ranges::all_of(visible, [&](auto index) { return sys::contains(limit.gpus, index); })) continue;
    return Sighting{Severity::error,
                    "",
                    {format("{} has {}", limit.source,
                            limit.gpus.empty() ? "no GPU" : "GPUs " + host::list_indices(limit.gpus)),
                     seen}};
  }
  if (!scene.grant.gpu_count || std::ssize(visible) <= *scene.grant.gpu_count) return std::nullopt;
  return Sighting{
      Severity::error,
      "",
      {format("{} was given {}", scene.grant.source, sys::counted(*scene.grant.gpu_count, "GPU")), seen}};
}

Verdict check_stacked(const Scene& scene) {
  const auto first = scene.variable("ROCR_VISIBLE_DEVICES");
  // Slurm sets every vendor's mask, which does no harm without an AMD GPU.
  if (!first || grant::means_no_gpus(*first) || !scene.exists("/dev/kfd")) return std::nullopt;
  const std::string_view second = scene.variable("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : kMask;
  for (const auto& id : grant::split_ids(scene.variable(second).value_or(""))) {
    if (sys::to_number<std::size_t>(id) >= grant::split_ids(*first).size()) {
      return Sighting{Severity::error,
                      "",
                      {quote(scene, "ROCR_VISIBLE_DEVICES"), quote(scene, second) + " counts among those"}};
    }
  }
  return std::nullopt;
}

Verdict check_foreign(const Scene& scene) {
  if (!scene.has_nvidia() || scene.host.main_vendor() != host::kNvidiaName || check_stacked(scene))
    return std::nullopt;
  Strings evidence;
  for (const host::Vendor* vendor : host::vendors()) {
    const auto is_its_card = [&](const host::Gpu& gpu) {
      return gpu.vendor == vendor->name && !gpu.integrated;
    };
    if (std::ranges::any_of(scene.host.gpus, is_its_card)) continue;
    for (const auto name : sys::words(vendor->upsetting)) {
      if (scene.environment.contains(name)) evidence.push_back(quote(scene, name));
    }
  }
  return evidence.empty() ? Verdict() : Sighting{Severity::warning, "", evidence};
}

Verdict check_others_visible(const Scene& scene) {
  const auto mask = scene.mask();
  if (!mask || !mask->gpus.empty() || scene.host.reachable().empty() || check_stacked(scene))
    return std::nullopt;
  return Sighting{scene.grant.gpu_count == 0 ? Severity::note : Severity::error,
                  "the GPU runtime is shown no GPU",
                  {mask->quote + " leaves none of those that you can open"}};
}

Verdict check_none_visible(const Scene& scene) {
  const auto mask = sys::lookup(scene.environment, kMask);
  const auto reachable = scene.host.counted(host::kNvidiaName);
  if (scene.grant_problem || scene.host.gpus.empty()) return std::nullopt;
  if (!scene.has_nvidia()) return check_others_visible(scene);
  if (reachable.empty() && !scene.exists("/dev/nvidiactl") && scene.grant.gpu_count != 0) {
    return Sighting{Severity::error,
                    "",
                    {"the driver lists GPUs, but there is no /dev/nvidiactl"},
                    "Start the container with `--gpus` or `--nv`.",
                    "Run `nvidia-modprobe -c 0`, and enable nvidia-persistenced."};
  }
  const auto order = scene.variable("CUDA_DEVICE_ORDER");
  if (order && order != "PCI_BUS_ID" && order != "FASTEST_FIRST") {
    return Sighting{Severity::error,
                    "",
                    {quote(scene, "CUDA_DEVICE_ORDER") + " is no order that CUDA knows"},
                    "Set it to PCI_BUS_ID, in capitals.",
                    "Correct it in the site's profile or hook."};
  }
  if (!mask || reachable.empty() || !host::apply_cuda_mask(*mask, scene.host, reachable).empty())
    return std::nullopt;
  if (scene.grant.gpu_count == 0)
    return Sighting{Severity::note, "this job was given no GPU, and sees none", {quote(scene, kMask)}};
  return Sighting{Severity::error,
                  "",
                  {format("{} names none of the {} that you can open", quote(scene, kMask),
                          sys::counted(reachable.size(), "GPU"))}};
}

Verdict check_order(const Scene& scene) {
  const auto mask = scene.variable(kMask);
  if (!mask || mask->starts_with("GPU-") || scene.variable("CUDA_DEVICE_ORDER") == "PCI_BUS_ID")
    return std::nullopt;
  const auto reachable = scene.host.counted(host::kNvidiaName);
  const auto by_pci = host::apply_cuda_mask(*mask, scene.host, reachable);
  const auto differs = [&](auto index) {
    return scene.host.at(index).model != scene.host.at(reachable[0]).model;
  };
  if (by_pci.empty() || std::ranges::none_of(reachable, differs) || check_unassigned(scene))
    return std::nullopt;
  return Sighting{
      Severity::warning,
      "",
      {"the GPUs are of different models", quote(scene, kMask), quote(scene, "CUDA_DEVICE_ORDER")}};
}

Verdict check_uuids(const Scene& scene) {
  const std::string mask = scene.variable(kMask).value_or("");
  if (!mask.starts_with("GPU-") && !mask.starts_with("MIG-")) return std::nullopt;
  return Sighting{Severity::note, "", {quote(scene, kMask)}};
}

// Nothing for a rank that gpuden or Slurm has given a GPU of its own.
std::optional<grant::Rank> rank_among_too_few(const Scene& scene) {
  const auto rank = grant::find_rank(scene.environment);
  if (!rank || scene.host.gpus.empty() || scene.grant.gpu_pool.is(grant::Pool::Kind::rank))
    return std::nullopt;
  const auto visible = std::ssize(scene.visible());
  return visible > 0 && visible < rank->size ? rank : std::nullopt;
}

bool bound_by_slurm(const Scene& scene, const grant::Rank& rank) {
  return rank.is_schedulers_task &&
         sys::to_number<int>(scene.variable("SLURM_GPUS_ON_NODE").value_or("")) >= rank.size;
}

Verdict check_ordinal(const Scene& scene) {
  const auto rank = rank_among_too_few(scene);
  if (!rank || !bound_by_slurm(scene, *rank) || rank->number < std::ssize(scene.visible()))
    return std::nullopt;
  return Sighting{Severity::note,
                  "a program that selects its GPU by local rank would fail here",
                  {format("this is local rank {}, and it sees {}", rank->number,
                          sys::counted(scene.visible().size(), "GPU"))}};
}

Verdict check_ranks(const Scene& scene) {
  const auto rank = rank_among_too_few(scene);
  if (!rank || bound_by_slurm(scene, *rank)) return std::nullopt;
  return Sighting{
      Severity::warning,
      "",
      {format("{} local ranks see {}", rank->size.value_or(0), sys::counted(scene.visible().size(), "GPU"))}};
}

Verdict check_spelling(const Scene& scene) {
  Strings evidence;
  for (const auto& [name, value] : scene.environment) {
    if (const auto meant = misspelt_mask(name))
      evidence.push_back(format("{} is set, and does nothing; did you mean {}?", name, *meant));
  }
  return evidence.empty() ? Verdict() : Sighting{Severity::warning, "", evidence};
}

Verdict check_fence(const Scene& scene) {
  return scene.fence_refusal ? Sighting{Severity::note, "", {*scene.fence_refusal}} : Verdict();
}

}  // namespace

std::optional<std::string_view> misspelt_mask(std::string_view name) {
  const auto known = sys::words(
      "CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES NVIDIA_VISIBLE_DEVICES "
      "CUDA_DEVICE_ORDER");
  const auto others = sys::words(
      "XPU_VISIBLE_DEVICES TPU_VISIBLE_DEVICES MLU_VISIBLE_DEVICES MUSA_VISIBLE_DEVICES NPU_VISIBLE_DEVICES");
  if (sys::contains(known, name) || sys::contains(others, name) || name.empty() ||
      std::isdigit(static_cast<unsigned char>(name.back())) != 0)
    return std::nullopt;
  for (const auto mask : known) {
    if (sys::edit_distance(sys::lower(name), sys::lower(mask)) <= 2) return mask;
  }
  return std::nullopt;
}

std::vector<Fault> mask_faults() {
  return {
      {"grant-unusable", "the scheduler's grant does not fit this host",
       "The finding quotes the grant, and says which part names no usable GPU.",
       "Show the finding to the admin.", "Compare the scheduler's list of GPUs with `gpuden site inventory`.",
       check_grant},
      {"unassigned-gpu-use", "the job sees GPUs that it was not given",
       "Inside the job, CUDA shows more or other GPUs than the scheduler's grant. The job itself prints no "
       "error; its neighbours do.",
       "Start the program with `gpuden run`, or put `eval \"$(gpuden env)\"` before it.",
       "Install `gpuden site hook`, or confine jobs with device cgroups.", check_unassigned},
      {"no-device-visible", "CUDA is shown no GPU",
       "The driver lists GPUs, but CUDA_VISIBLE_DEVICES is empty, repeats an entry, or starts with one that "
       "does not exist.",
       "Ask the scheduler for a GPU, and take fixed masks out of scripts. Inside a job, GPUs count from 0.",
       "Check how the node's GPUs are declared to the scheduler.", check_none_visible},
      {"wrong-gpu-order", "the mask's numbers may mean other GPUs than in nvidia-smi",
       "The models differ, the mask is numeric, and CUDA_DEVICE_ORDER is not PCI_BUS_ID, so CUDA counts from "
       "the fastest.",
       "Export CUDA_DEVICE_ORDER=PCI_BUS_ID, or choose with `gpuden run -G`.", "Export it for every job.",
       check_order},
      {"invalid-device-ordinal", "the program selects a GPU by a number that it does not have",
       "The number, often the host's index or the local rank, is not below the count of visible GPUs.",
       "Use device 0, or the rank modulo the count; or ask for GPUs per node rather than per task.",
       "Nothing is broken on the host.", check_ordinal},
      {"duplicate-gpu-ranks", "several ranks use the same GPU",
       "There are more local ranks than visible GPUs, or every rank takes device 0.",
       "Start one rank for each GPU, and select by local rank or with `gpuden run --per-rank`.",
       "Nothing is broken on the host.", check_ranks},
      {"gpu-id-not-integer", "the mask holds UUIDs, which some programs cannot read",
       "CUDA_VISIBLE_DEVICES starts with GPU- or MIG-.",
       "Start the program with `gpuden run`, which gives integers. For MIG, upgrade the program.",
       "Install `gpuden site hook`.", check_uuids},
      {"hip-rocr-conflict", "AMD's masks filter the GPUs twice",
       "ROCR_VISIBLE_DEVICES is set, and HIP_VISIBLE_DEVICES or CUDA_VISIBLE_DEVICES has a number beyond "
       "what it leaves.",
       "Keep one mask, or make the second count from 0.",
       "Export only the vendor's own mask: in Slurm, with Flags= in gres.conf.", check_stacked},
      {"foreign-mask", "one of AMD's masks is set, and the cards are NVIDIA's",
       "ROCR_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES is set without an AMD card. CUDA ignores it, but verl "
       "and some versions of Ray refuse to start.",
       "Unset it, or start the program with `gpuden run`, which does.",
       "Export only the vendor's own mask: in Slurm, with Flags=nvidia_gpu_env in gres.conf.", check_foreign},
      {"mask-misspelt", "a mask variable is misspelt",
       "The environment has a name within two letters of a real mask's.", "Correct the name.",
       "Correct it in the site's profile or hook.", check_spelling},
      {"fence-unavailable", "gpuden cannot hide other GPUs' device files here, so it uses masks alone",
       "Landlock cannot serve, mostly because Linux is older than 5.19, and user namespaces are refused.",
       "Do not set CUDA_VISIBLE_DEVICES inside a job.",
       "Allow user namespaces for gpuden: on Ubuntu by its .deb or its share/gpuden/apparmor, elsewhere by "
       "user.max_user_namespaces.",
       check_fence},
  };
}

}  // namespace gpuden::diagnose
