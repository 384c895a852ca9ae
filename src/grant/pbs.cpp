#include "grant/ids.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::grant {
namespace {

// What one vnode of this host gives the job.
struct Share {
  std::optional<int> ngpus;  // nothing where the site does not count GPUs
  int ncpus = 0;
  std::string gpu_id;
};

std::optional<std::string> job_id(const Context& context) {
  // Slurm's PBS emulation sets the id, but no cookie.
  if (kTorque.job_id(context) || (kSlurm.job_id(context) && !context.variable("PBS_JOBCOOKIE")))
    return std::nullopt;
  return context.variable("PBS_JOBID");
}

Evidence evidence(const Context& context) {
  return context.names_file("PBS_NODEFILE") ? Evidence::strong : Evidence::none;
}

// The value after "NAME = " in the output of qstat -f or pbsnodes -v, which fold long lines after a tab.
std::optional<std::string> attribute(const std::string& text, std::string_view name) {
  const std::string label = format(" {} = ", name);
  const auto start = text.find(label);
  if (start == std::string::npos) return std::nullopt;
  std::string value;
  for (const auto line : sys::split(std::string_view(text).substr(start + label.size()), '\n')) {
    if (!value.empty() && !line.starts_with('\t')) break;
    value += sys::trim(line);
  }
  return value;
}

std::optional<int> amount(std::string_view entry, std::string_view resource) {
  for (const auto field : sys::split(entry, ':')) {
    if (field.starts_with(format("{}=", resource)))
      return sys::to_number<int>(field.substr(resource.size() + 1));
  }
  return std::nullopt;
}

// The hook passes "JOB-ID NCPUS:NGPUS:GPU-ID ...", or "JOB-ID ?" if the server did not answer it.
std::optional<std::vector<Share>> shares_from_hook(const Context& context, const std::string& job) {
  const std::string text = context.variable("GPUDEN_PBS_VNODES").value_or("");
  const auto words = sys::words(text);
  if (words.empty() || words[0] != job) return std::nullopt;
  std::vector<Share> shares;
  for (const auto word : std::span(words).subspan(1)) {
    const auto fields = sys::split(word, ':');
    if (fields.size() < 3)
      reject_grant("GPUDEN_PBS_VNODES=" + text, "the hook could not ask the server about the vnodes");
    shares.push_back({sys::to_number<int>(fields[1]), sys::to_number<int>(fields[0]).value_or(0),
                      std::string(word.substr(fields[0].size() + fields[1].size() + 2))});
  }
  return shares;
}

std::string program_folder(const Context& context) {
  constexpr std::string_view kSetting = "PBS_EXEC=";
  const std::string settings =
      context.machine.read(context.variable("PBS_CONF_FILE").value_or("/etc/pbs.conf")).value_or("");
  for (const auto word : sys::words(settings)) {
    if (word.starts_with(kSetting)) return format("{}/bin", word.substr(kSetting.size()));
  }
  return "/opt/pbs/bin";
}

// None if there is no qstat.
std::vector<Share> shares_from_server(const Context& context, const std::string& job) {
  const std::string folder = program_folder(context);
  const auto status = ask_program(context, folder, {"qstat", "-f", job});
  if (!status) return {};
  auto vnodes = attribute(*status, "exec_vnode");
  if (!vnodes) reject_grant("of job " + job, "`qstat -f` shows no exec_vnode");
  const std::string quote = "exec_vnode = " + *vnodes;
  std::erase_if(*vnodes, [](char letter) { return letter == '(' || letter == ')'; });
  std::vector<Share> shares;
  std::map<std::string, std::string> described;
  for (const auto entry : sys::split(*vnodes, '+')) {
    const std::string name(entry.substr(0, entry.find(':')));
    const bool named_after_host = same_host(name.substr(0, name.find('[')), context.host.name);
    // A job on many hosts must not ask about all of them.
    if (!named_after_host && !shares.empty()) continue;
    if (!described.contains(name))
      described[name] = ask_program(context, folder, {"pbsnodes", "-v", name}).value_or("");
    const std::string& vnode = described[name];
    if (!named_after_host &&
        !same_host(attribute(vnode, "resources_available.host").value_or(""), context.host.name))
      continue;
    Share& share = shares.emplace_back(Share{amount(entry, "ngpus"), amount(entry, "ncpus").value_or(0),
                                             attribute(vnode, "resources_available.gpu_id").value_or("")});
    if (!share.ngpus && attribute(*status, "Resource_List.ngpus") > "0") continue;
    if (!share.ngpus && attribute(vnode, "resources_available.ngpus")) share.ngpus = 0;
  }
  if (shares.empty()) reject_grant(quote, format("no vnode is on this host, {}", context.host.name));
  return shares;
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
    return std::any_of(context.host.gpus.begin(), context.host.gpus.end(),
                       [&](const auto& gpu) { return gpu.uuid == id; });
  };
  return std::all_of(ids.begin(), ids.end(), is_here) ? mask : std::nullopt;
}

void add_shares(const Context& context, const std::vector<Share>& shares, Given& given) {
  std::string ids;
  int cpus = 0;
  bool all_named = true;
  for (const auto& share : shares) {
    cpus += share.ncpus;
    if (share.ngpus) given.gpu_count = given.gpu_count.value_or(0) + *share.ngpus;
    // A job that only takes CPUs from a vnode does not get its GPU.
    if (!(share.ngpus > 0)) continue;
    all_named = all_named && !share.gpu_id.empty();
    ids += " " + share.gpu_id;
  }
  if (cpus > 0) given.cpus = cpus;
  if (!(given.gpu_count > 0) || !all_named) return;
  given.gpus = resolve(split_ids(ids), in_pci_order(context.host), context.host, "gpu_id =" + ids);
  given.gpu_count.reset();
  given.mask_role = MaskRole::superseded;
}

Given read(const Context& context) {
  const std::string job = job_id(context).value_or("");
  Given given{.mask_role = MaskRole::perhaps_stale,
              .cpus = context.count("NCPUS"),
              .queue = context.variable("PBS_QUEUE")};
  const auto from_hook = shares_from_hook(context, job);
  if (from_hook) add_shares(context, *from_hook, given);
  // A job that is known to have no GPUs, or certain ones, can only have brought its mask along.
  const auto mask = given.gpus || given.gpu_count == 0 ? std::nullopt : mask_from_cgroups_hook(context);
  if (mask && !(mask->empty() && given.gpu_count > 0)) {
    given.gpus = resolve_mask(*mask, context);
    given.gpu_count.reset();
  } else if (!from_hook) {
    const auto shares = shares_from_server(context, job);
    given.lacks_qstat = shares.empty();
    add_shares(context, shares, given);
  }
  return given;
}

}  // namespace

const Scheduler kPbs{"pbs", "PBS", {"pbs_mom"}, false, job_id, evidence, read};

}  // namespace gpuden::grant
