#include "grant/ids.hpp"
#include "host/cuda_mask.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::grant {
namespace {

// A file of "Name = value" lines, whose names ignore letter case.
class Ad {
 public:
  Ad(const Context& context, std::string_view variable) : lines_(read_lines(context, variable)) {}

  [[nodiscard]] bool exists() const { return lines_.has_value(); }

  [[nodiscard]] std::optional<std::string> text(std::string_view lowered_name) const {
    if (!lines_) return std::nullopt;
    for (const std::string_view line : *lines_) {
      const auto equals = line.find('=');
      if (sys::lower(sys::trim(line.substr(0, equals))) != lowered_name) continue;
      std::string value(sys::trim(line.substr(equals + 1)));
      std::erase(value, '"');
      return value;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<int> number(std::string_view lowered_name) const {
    return sys::to_number<int>(text(lowered_name).value_or(""));
  }

 private:
  std::optional<Strings> lines_;
};

std::optional<std::string> job_id(const Context& context) {
  for (const char* name : {"_CONDOR_SCRATCH_DIR", "_CONDOR_JOB_AD", "_CONDOR_SLOT", "_CONDOR_AssignedGPUs"}) {
    if (auto value = context.variable(name)) return value;
  }
  return std::nullopt;
}

Evidence evidence(const Context& context) {
  const bool here = context.names_file("_CONDOR_MACHINE_AD") || context.names_file("_CONDOR_SCRATCH_DIR");
  return here ? Evidence::strong : Evidence::none;
}

// "slot3" or "3". A dynamic slot, "slot1_12", ends in a running counter that names no GPU.
std::optional<int> static_slot(const Context& context) {
  const std::string slot = context.variable("_CONDOR_SLOT").value_or("");
  auto name = std::string_view(slot).substr(0, std::string_view(slot).find('@'));
  name.remove_prefix(std::min(name.find_first_of("0123456789"), name.size()));
  const auto number = sys::to_number<int>(name);
  return number > 0 ? number : std::nullopt;
}

// "CUDA1" counts in CUDA's default order, fastest first, as HTCondor's discovery saw it.
Gpus resolve_assigned(const Context& context, const std::string& assigned, const std::string& quote) {
  const Ids ids = split_ids(assigned);
  if (auto settled = settled_by_confinement(ids, context.host)) return *settled;
  if (sys::has_part(assigned, '-')) return resolve(ids, {}, context.host, quote);
  const auto order = context.host.has(host::kNvidiaName) ? host::fastest_first(context.machine, context.host)
                                                         : in_runtime_order(context.host);
  if (!order) reject_grant(quote, "the models differ, and libcuda did not give its order");
  return resolve(ids, *order, context.host, quote);
}

bool repeats_assignment(const std::string& mask, const std::string& assigned) {
  Ids stripped = split_ids(assigned);
  for (auto& id : stripped) id.erase(0, id.starts_with("CUDA") ? 4 : 0);
  return split_ids(mask) == stripped || split_ids(mask) == split_ids(assigned);
}

void read_slot_custom(const Context& context, Given& given) {
  const auto slot = static_slot(context);
  if (!slot) return;
  if (context.settings.slot_is_gpu) {
    given.gpus =
        resolve({std::to_string(*slot - 1)}, in_pci_order(context.host), context.host,
                format("_CONDOR_SLOT={} with slot_is_gpu", context.variable("_CONDOR_SLOT").value_or("")));
  } else {
    given.preferred = host::GpuIndex{*slot - 1};
  }
}

Given read(const Context& context) {
  const Ad machine(context, "_CONDOR_MACHINE_AD");
  Given given{.cpus = machine.number("cpus"), .scratch = context.variable("_CONDOR_SCRATCH_DIR")};
  auto assigned = sys::lookup(context.environment, "_CONDOR_AssignedGPUs");
  if (!assigned) assigned = machine.text("assignedgpus");
  const auto mask = context.mask();

  // A static slot brings its GPUs to every job. A pool that has no GPU resource has no requests either.
  const Ad job(context, context.in_hook ? "_CONDOR_JOB_AD" : "");
  const auto requested = job.text("requestgpus");
  if (requested == "0" || (job.exists() && !requested && assigned)) {
    given.gpus = Gpus{};
  } else if (assigned && !means_no_gpus(*assigned)) {
    given.gpus = resolve_assigned(context, *assigned, "_CONDOR_AssignedGPUs=" + *assigned);
    if (mask && repeats_assignment(*mask, *assigned)) given.mask_role = MaskRole::superseded;
  } else if (assigned) {
    // A pool that only counts its GPUs says 10000 to GPU jobs as well.
    given.gpu_count = std::max(0, machine.number("gpus").value_or(0));
    if (mask && means_no_gpus(*mask)) given.mask_role = MaskRole::superseded;
  } else if (mask) {
    const auto& vendor = host::vendor_named(context.host.main_vendor());
    given.gpus = vendor.read_mask(context.machine, context.host, context.environment)
                     .value_or(host::MaskReading{})
                     .gpus;
    if (given.gpus->empty() && !means_no_gpus(*mask))
      reject_grant(format("{}='{}'", context.mask_name(), *mask), "it names no GPU here");
    given.mask_role = MaskRole::superseded;
  } else {
    read_slot_custom(context, given);
  }
  return given;
}

}  // namespace

const Scheduler kCondor{"condor", "HTCondor", {"condor_starter"}, true, job_id, evidence, read};

}  // namespace gpuden::grant
