#include "grant/ids.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::grant {
namespace {

std::optional<std::string> job_id(const Context& context) {
  const auto job = context.variable("JOB_ID");
  if (!job || !context.variable("SGE_JOB_SPOOL_DIR")) return std::nullopt;
  const auto task = context.count("SGE_TASK_ID");
  return task ? format("{}.{}", *job, *task) : *job;
}

Evidence evidence(const Context& context) {
  return context.names_file("SGE_JOB_SPOOL_DIR") ? Evidence::strong : Evidence::none;
}

// Each site names its own complex, and may have others such as gpu_mem or gpu_type.
bool counts_gpus(std::string_view complex) {
  return sys::is_one_of(sys::lower(complex),
                        "gpu gpus ngpu ngpus gpu_card gpu_cards nvidia_gpu nvidia_gpus cuda");
}

std::optional<int> to_amount(std::string_view text) {
  return sys::to_number<int>(text.substr(0, text.find('.')));
}

std::optional<int> slots_here(const Context& context) {
  int slots = 0;
  for (const auto& line : read_lines(context, "PE_HOSTFILE").value_or(Strings{})) {
    const auto fields = sys::words(line);
    if (fields.size() > 1 && same_host(fields[0], context.host.name))
      slots += sys::to_number<std::uint16_t>(fields[1]).value_or(0);
  }
  return slots > 0 ? slots : context.count("NSLOTS");
}

bool read_granted_resources(const Context& context, Given& given) {
  constexpr std::string_view kPrefix = "SGE_HGR_";
  for (const auto& [name, value] : context.environment) {
    if (!name.starts_with(kPrefix) || !counts_gpus(name.substr(kPrefix.size()))) continue;
    const Ids ids = split_ids(value);
    // A complex that is no resource map gives its amount, "1.000000".
    if (sys::contains(value, '.') && to_amount(value) >= 0) {
      given.gpu_count = to_amount(value);
      return true;
    }
    given.gpus = settled_by_confinement(ids, context.host);
    if (!given.gpus)
      given.gpus = resolve(ids, in_pci_order(context.host), context.host, format("{}='{}'", name, value));
    given.mask_role = MaskRole::superseded;
    return true;
  }
  return false;
}

std::optional<int> requested_gpus(const std::string& job) {
  for (const auto line : sys::lines_in(job)) {
    if (!line.starts_with("hard") || !sys::has_part(line, "resource_list")) continue;
    for (const auto request : sys::split(sys::trim(line.substr(line.find(':') + 1)), ',')) {
      const auto equals = request.find('=');
      if (!counts_gpus(request.substr(0, equals))) continue;
      const auto amount = to_amount(request.substr(equals + 1));
      return sys::lower(request.substr(equals + 1)) == "true" ? 1 : amount.value_or(0);
    }
  }
  return std::nullopt;
}

// Son of Grid Engine tells a job nothing, so the master is asked.
void ask_master(const Context& context, Given& given) {
  const std::string folder = context.variable("SGE_BINARY_PATH").value_or("/usr/bin");
  const auto job = ask_program(context, folder, {"qstat", "-j", context.variable("JOB_ID").value_or("")});
  given.lacks_qstat = !job;
  if (!job) return;
  const auto requested = requested_gpus(*job);
  const std::string complexes = ask_program(context, folder, {"qconf", "-sc"}).value_or("");
  given.gpu_count = requested;
  for (const auto line : sys::lines_in(complexes)) {
    constexpr std::size_t kConsumable = 5;
    const auto fields = sys::words(line);
    if (fields.size() <= kConsumable || !counts_gpus(fields[0])) continue;
    given.gpu_count = requested.value_or(0) * (fields[kConsumable] == "YES" ? given.cpus.value_or(1) : 1);
    return;
  }
}

// A prolog sets variables by adding them to the job's `environment` file. There the submitter's stand before
// Grid Engine's own JOB_ID, and a prolog's after it.
std::optional<std::string> mask_from_prolog(const Context& context) {
  const std::string path = context.variable("SGE_JOB_SPOOL_DIR").value_or("") + "/environment";
  const std::string text = context.machine.read(path).value_or("");
  std::optional<std::string> mask;
  for (const auto line : sys::lines_in(text)) {
    const auto name = line.substr(0, line.find('='));
    if (name == "JOB_ID") mask.reset();
    if (name == context.mask_name() || name == "SGE_GPU") mask = line.substr(line.find('=') + 1);
  }
  return mask;
}

Given read(const Context& context) {
  Given given{.mask_role = MaskRole::perhaps_stale,
              .cpus = slots_here(context),
              .queue = context.variable("QUEUE"),
              .spans_hosts = context.count("NHOSTS") > 1};
  const bool is_told = read_granted_resources(context, given);
  if (const auto mask = given.gpus ? std::nullopt : mask_from_prolog(context)) {
    given.gpus = resolve_mask(*mask, context);
    given.mask_role = MaskRole::superseded;
  } else if (!is_told) {
    ask_master(context, given);
  }
  return given;
}

}  // namespace

const Scheduler kGridEngine{"sge", "Grid Engine", {"sge_shepherd"}, false, job_id, evidence, read};

}  // namespace gpuden::grant
