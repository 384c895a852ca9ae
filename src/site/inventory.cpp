#include "site/inventory.hpp"

#include <map>

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/ranges.hpp"
#include "sys/text.hpp"

namespace gpuden::site {
namespace {

struct Node {
  std::string name;
  int cpus;
  config::Bytes memory;
  std::vector<const host::Gpu*> gpus;
};

// "NVIDIA A100-SXM4-40GB" gives "a100-sxm4-40gb".
std::string type_of(const host::Gpu& gpu) {
  std::string type = sys::lower(gpu.short_name());
  std::erase_if(type, [](char letter) { return letter == '[' || letter == ']'; });
  std::replace_if(
      type.begin(), type.end(),
      [](char letter) { return std::isalnum(static_cast<unsigned char>(letter)) == 0 && letter != '-'; },
      '_');
  return type;
}

// Slurm numbers GPUs type by type, in the order of these lines. That is kept as near to PCI order as it can
// be.
std::string for_slurm(const Node& node) {
  std::string lines;
  std::map<std::string, int> counts;
  Strings types;
  for (const host::Gpu* gpu : node.gpus) {
    if (!gpu->node)
      throw sys::Error(
          format("the driver does not say which device file GPU {} has", config::number(gpu->index)));
    lines += format("NodeName={} Name=gpu Type={} File={} Flags={}_gpu_env\n", node.name, type_of(*gpu),
                    *gpu->node, gpu->vendor);
    if (++counts[type_of(*gpu)] == 1) types.push_back(type_of(*gpu));
  }
  for (auto& type : types) type = format("gpu:{}:{}", type, counts[type]);
  return format(
      "# gres.conf. Keep the order of the lines.\n{}# In slurm.conf, set GresTypes=gpu and add to the line "
      "of {}:\n#   Gres={}\n",
      lines, node.name, sys::join(types, ","));
}

// Without `sharing = default_excl`, under which a job with one CPU would block its vnode's GPU.
std::string for_pbs(const Node& node) {
  std::string text = format(
      "$configversion 2\n{0}: resources_available.ncpus = 0\n{0}: resources_available.mem = 0\n", node.name);
  const auto count = static_cast<int>(node.gpus.size());
  for (int i = 0; i < count; ++i) {
    const int index = config::number(node.gpus[i]->index);
    const std::string prefix = format("{}[{}]: resources_available.", node.name, index);
    text += format("{0}ncpus = {1}\n{0}mem = {2}mb\n{0}ngpus = 1\n{0}gpu_id = gpu{3}\n", prefix,
                   (node.cpus + count - 1 - i) / count, node.memory / count / config::kMiB, index);
  }
  return text;
}

std::string for_condor(const Node& node) {
  Strings uuids;
  for (const host::Gpu* gpu : node.gpus) {
    if (!gpu->uuid)
      throw sys::Error(format("the UUID of GPU {} is unknown", config::number(gpu->index)),
                       "use HTCondor's own `use feature : GPUs`");
    uuids.push_back(*gpu->uuid);
  }
  return format(
      "# For /etc/condor/config.d, in place of `use feature : GPUs`.\nMACHINE_RESOURCE_GPUs = {}\n"
      "# HTCondor can hide only GPUs that it has discovered itself.\nSTARTER_HIDE_GPU_DEVICES = false\n",
      sys::join(uuids, ", "));
}

std::string for_grid_engine(const Node& node) {
  Strings labels;
  for (const host::Gpu* gpu : node.gpus) labels.push_back(format("gpu{}", config::number(gpu->index)));
  return format(
      "# The complex, for `qconf -mc`:\ngpu gpu INT <= YES JOB 0 0\n# Then:\n#   qconf -mattr exechost "
      "complex_values gpu={0} {1}\n"
      "# With resource maps (Altair, Open Cluster Scheduler), use instead:\n#   gpu gpu RSMAP <= YES HOST 0 "
      "0\n"
      "#   qconf -mattr exechost complex_values 'gpu={0}({2})' {1}\n",
      node.gpus.size(), node.name, sys::join(labels, " "));
}

std::string for_flux(const Node& node) {
  std::vector<int> indices;
  for (const host::Gpu* gpu : node.gpus) indices.push_back(config::number(gpu->index));
  return format("# Add to this host's [[resource.config]] table:\nhosts = \"{}\"\ngpus = \"{}\"\n", node.name,
                sys::format_ranges(indices));
}

}  // namespace

std::string pbs_inventory_steps(const host::Host& host, const std::vector<host::GpuIndex>& gpus) {
  const auto vnode = [&](host::GpuIndex index) {
    return format("{}[{}]", host.name.substr(0, host.name.find('.')), config::number(index));
  };
  std::string steps = R"(To load this vnode file, saved as FILE. Once, on the server:
  qmgr -c 'create resource ngpus type=long,flag=nh'
  qmgr -c 'create resource gpu_id type=string,flag=h'
  add ngpus and gpu_id to `resources:` in sched_priv/sched_config, and send pbs_sched SIGHUP
On this host:
  pbs_mom -s insert gpuden FILE
  send pbs_mom SIGHUP
A job that asks for ngpus then gets the GPU of any vnode:
)";
  for (const auto index : gpus)
    steps += format("  {} has the {}\n", vnode(index), host.at(index).short_name());
  return steps + R"(To have PBS refuse the jobs of a queue cpuq that ask for one:
  qmgr -c 'set queue cpuq resources_max.ngpus=0')";
}

std::string make_inventory(std::string_view scheduler, const host::Host& host,
                           const std::vector<host::GpuIndex>& gpus, config::Bytes memory) {
  if (gpus.empty())
    throw sys::Error(host.driver_problem ? host.driver_problem->text : "this host has no GPU to list");
  Node node{host.name.substr(0, host.name.find('.')), host.cpus.online, memory, {}};
  for (const auto index : gpus) node.gpus.push_back(&host.at(index));
  if (scheduler == "slurm") return for_slurm(node);
  if (scheduler == "pbs") return for_pbs(node);
  if (scheduler == "condor") return for_condor(node);
  if (scheduler == "sge") return for_grid_engine(node);
  if (scheduler == "flux") return for_flux(node);
  if (scheduler == "lsf") return "# LSF finds GPUs by itself. In lsf.conf, keep:\nLSF_GPU_AUTOCONFIG=Y\n";
  if (config::number(gpus.back()) + 1 != std::ssize(gpus)) {
    throw sys::Error("Torque numbers a host's GPUs from 0, so it can leave out only the last ones",
                     format("the usable GPUs here are {}", host::list_indices(gpus)));
  }
  return format("# For server_priv/nodes:\n{} np={} gpus={}\n", node.name, node.cpus, gpus.size());
}

}  // namespace gpuden::site
