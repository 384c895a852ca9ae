#include "grant/ids.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::grant {
namespace {

std::optional<std::string> job_id(const Context& context) {
  const bool torque =
      context.variable("PBS_VERSION").value_or("").starts_with("TORQUE") || context.variable("PBS_GPUFILE");
  // OpenPBS always sets NCPUS and PBS_JOBDIR, and passes on Torque's variables under `qsub -V`.
  const bool carried_over =
      context.variable("PBS_JOBDIR") && context.variable("NCPUS") && !context.names_file("PBS_GPUFILE");
  if (!torque || carried_over) return std::nullopt;
  return context.variable("PBS_JOBID") ? context.variable("PBS_JOBID") : context.variable("PBS_GPUFILE");
}

Evidence evidence(const Context& context) {
  return context.names_file("PBS_NODEFILE") || context.names_file("PBS_GPUFILE") ? Evidence::strong
                                                                                 : Evidence::none;
}

// Torque passes a number to NVML as a rank by PCI address, but to its device cgroup as a minor.
Gpus resolve_numbers(const Context& context, const Ids& ids, const std::string& quote) {
  const host::Host& host = context.host;
  const auto opened_by_minor = [&](const std::string& id) {
    return sys::contains(host.open_nodes, "/dev/nvidia" + id);
  };
  const auto settled = settled_by_confinement(ids, host);
  if (settled && std::ranges::all_of(ids, opened_by_minor)) return *settled;
  return resolve(ids, in_pci_order(host), host, quote);
}

Gpus read_gpu_file(const Context& context, const Strings& lines, const Strings& nodes) {
  const std::string quote =
      format("in {} ({})", context.variable("PBS_GPUFILE").value_or(""), sys::join(lines, " "));
  std::string own;
  for (const auto& line : lines) {
    const auto mark = sys::lower(line).rfind("-gpu");
    const std::string id = mark == std::string::npos ? "" : line.substr(mark + 4);
    if (mark == 0 || !sys::to_number<unsigned>(id))
      reject_grant(quote, format("the line '{}' is not HOST-gpuNUMBER", line));
    if (same_host(line.substr(0, mark), context.host.name)) own += id + " ";
  }
  const Ids ids = split_ids(own);
  // Otherwise the server may know this host by another name, and its GPUs would go unnoticed.
  const auto is_here = [&](const std::string& node) { return same_host(node, context.host.name); };
  if (ids.empty() && !lines.empty() && std::ranges::none_of(nodes, is_here)) {
    reject_grant(quote, format("no line is for this host, {}", context.host.name));
  }
  return resolve_numbers(context, ids, quote);
}

Given read(const Context& context) {
  Given given{.gpus = Gpus{},
              .mask_role = MaskRole::superseded,
              .cpus = context.count("PBS_NUM_PPN"),
              .queue = context.variable("PBS_QUEUE")};
  const auto nodes = read_lines(context, "PBS_NODEFILE").value_or(Strings{});
  const auto slots =
      std::ranges::count_if(nodes, [&](const auto& node) { return same_host(node, context.host.name); });
  if (slots > 0) given.cpus = static_cast<int>(slots);
  given.spans_hosts = context.count("PBS_NUM_NODES") > 1 || names_other_hosts(nodes, context.host);

  // A job without GPUs has the variable but no file. A task on another host has neither, only the mask.
  const std::string mask = context.variable("CUDA_VISIBLE_DEVICES").value_or("");
  if (const auto lines = read_lines(context, "PBS_GPUFILE")) {
    given.gpus = read_gpu_file(context, *lines, nodes);
  } else if (!context.variable("PBS_GPUFILE") && !means_no_gpus(mask)) {
    given.gpus = resolve_numbers(context, split_ids(mask), format("CUDA_VISIBLE_DEVICES='{}'", mask));
  } else {
    given.may_not_count = !context.host.confined;
  }
  return given;
}

}  // namespace

const Scheduler kTorque{"torque", "Torque", {"pbs_mom"}, false, job_id, evidence, read};

}  // namespace gpuden::grant
