#include "grant/pbs_vnodes.hpp"

#include <map>

#include "grant/ids.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::grant {
namespace {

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

// The words after the job's id, if the variable is this job's.
std::optional<Strings> words_from_hook(const Context& context, std::string_view variable,
                                       const std::string& job) {
  const std::string text = context.variable(variable).value_or("");
  const auto words = sys::words(text);
  if (words.empty() || words[0] != job) return std::nullopt;
  if (sys::contains(words, "?"))
    reject_grant(format("{}={}", variable, text),
                 "the hook could not ask the server about the vnodes; the MoM's log has the reason");
  return Strings(words.begin() + 1, words.end());
}

// The last field may hold colons itself, as a PCI address does.
Strings fields_of(std::string_view word, std::size_t count) {
  Strings fields;
  for (std::string_view rest = word; fields.size() < count; rest.remove_prefix(rest.find(':') + 1)) {
    const bool is_last = fields.size() + 1 == count;
    if (!is_last && !sys::contains(rest, ':'))
      reject_grant(std::string(word), "the hook's report is cut short");
    fields.emplace_back(is_last ? rest : rest.substr(0, rest.find(':')));
  }
  return fields;
}

// "select=SELECT place=PLACE assigns=0|1 vnode=NCPUS:NGPUS:OFFERED:QUEUE:GPU-ID ..."
PbsPlacement parse_report(const Strings& words) {
  PbsPlacement placement;
  for (const std::string_view word : words) {
    const auto key = word.substr(0, word.find('='));
    const auto value = word.substr(word.find('=') + 1);
    if (key == "select") placement.select = value;
    if (key == "place") placement.place = value;
    if (key == "assigns") placement.assigns_ngpus = value == "1";
    if (key != "vnode") continue;
    const auto fields = fields_of(value, 5);
    placement.shares.push_back({.ncpus = sys::to_number<std::uint16_t>(fields[0]).value_or(0),
                                .ngpus = sys::to_number<std::uint16_t>(fields[1]),
                                .offers_ngpus = !fields[2].empty(),
                                .queue = fields[3],
                                .gpu_id = fields[4]});
  }
  return placement;
}

}  // namespace

std::optional<int> amount_in_chunk(std::string_view chunk, std::string_view resource) {
  for (const auto field : sys::split(chunk, ':')) {
    if (field.starts_with(format("{}=", resource)))
      return sys::to_number<std::uint16_t>(field.substr(resource.size() + 1));
  }
  return std::nullopt;
}

std::optional<std::string> pbs_setting(host::Machine& machine, const sys::Environment& environment,
                                       std::string_view name) {
  const std::string path = sys::lookup_filled(environment, "PBS_CONF_FILE").value_or("/etc/pbs.conf");
  const std::string text = machine.read(path).value_or("");
  return sys::lookup_filled(sys::parse_environment(sys::words(text)), name);
}

std::optional<PbsPlacement> placement_from_hook(const Context& context, const std::string& job) {
  if (const auto words = words_from_hook(context, "GPUDEN_PBS_JOB", job)) return parse_report(*words);
  if (words_from_hook(context, "GPUDEN_PBS_VNODES", job)) {
    throw sys::Error("this host has the hook of gpuden 0.2, which makes PBS log every job's variables",
                     "an admin must run qmgr -c 'delete hook gpuden', and follow `gpuden site hook pbs`");
  }
  return std::nullopt;
}

std::optional<PbsPlacement> placement_from_server(const Context& context, const std::string& job) {
  const std::string folder =
      pbs_setting(context.machine, context.environment, "PBS_EXEC").value_or("/opt/pbs") + "/bin";
  const auto status = ask_program(context, folder, {"qstat", "-f", job});
  if (!status) return std::nullopt;
  auto vnodes = attribute(*status, "exec_vnode");
  if (!vnodes) reject_grant("of job " + job, "`qstat -f` shows no exec_vnode");
  const std::string quote = "exec_vnode = " + *vnodes;
  std::erase_if(*vnodes, [](char letter) { return letter == '(' || letter == ')'; });

  PbsPlacement placement{.select = attribute(*status, "Resource_List.select").value_or(""),
                         .place = attribute(*status, "Resource_List.place").value_or(""),
                         .assigns_ngpus = vnodes->find(":ngpus=") != std::string::npos};
  std::map<std::string, std::string> described;
  for (const auto entry : sys::split(*vnodes, '+')) {
    const std::string name(entry.substr(0, entry.find(':')));
    const bool named_after_host = same_host(name.substr(0, name.find('[')), context.host.name);
    // A job on many hosts must not ask about all of them.
    if (!named_after_host && !placement.shares.empty()) continue;
    if (!described.contains(name))
      described[name] = ask_program(context, folder, {"pbsnodes", "-v", name}).value_or("");
    const std::string& vnode = described[name];
    if (!named_after_host &&
        !same_host(attribute(vnode, "resources_available.host").value_or(""), context.host.name))
      continue;
    placement.shares.push_back({.ncpus = amount_in_chunk(entry, "ncpus").value_or(0),
                                .ngpus = amount_in_chunk(entry, "ngpus"),
                                .offers_ngpus = attribute(vnode, "resources_available.ngpus").has_value(),
                                .queue = attribute(vnode, "queue").value_or(""),
                                .gpu_id = attribute(vnode, "resources_available.gpu_id").value_or("")});
  }
  if (placement.shares.empty())
    reject_grant(quote, format("no vnode is on this host, {}", context.host.name));
  return placement;
}

}  // namespace gpuden::grant
