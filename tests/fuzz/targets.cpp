#include "targets.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "config/calendar.hpp"
#include "config/command_list.hpp"
#include "config/host_names.hpp"
#include "diagnose/explanation.hpp"
#include "diagnose/xorg_conf.hpp"
#include "grant/rank.hpp"
#include "guardd/tenancy.hpp"
#include "history/summary.hpp"
#include "host/cpus.hpp"
#include "host/survey.hpp"
#include "host/usage.hpp"
#include "launch/private_tmp.hpp"
#include "ledger/listing.hpp"
#include "plan/choose.hpp"
#include "plan/plan.hpp"
#include "policy/forecast.hpp"
#include "queue/policy_input.hpp"
#include "render/lab.hpp"
#include "render/status.hpp"
#include "render/status_page.hpp"
#include "state/checkup.hpp"
#include "state/snapshot.hpp"
#include "state/status_reading.hpp"
#include "store/description.hpp"
#include "store/status.hpp"
#include "sys/format.hpp"

namespace gpuden::fuzz {
namespace {

void require(bool rule) {
  if (!rule) std::abort();
}

template <typename Step>
void allowing_refusal(Step step) {
  try {
    step();
  } catch (const sys::Error&) {
    return;
  }
}

// "$NAME=VALUE" sets a variable and "+PATH" makes a device file. "@PATH" starts a file, and "?KEY" a probe's
// answer.
sys::Environment furnish(host::RecordedMachine& machine, std::string_view input) {
  std::vector<std::string_view> variables;
  std::string ignored;
  std::string* text = &ignored;
  for (const auto line : sys::split(input, '\n')) {
    const std::string rest(line.substr(line.empty() ? 0 : 1));
    if (line.starts_with('$')) {
      variables.push_back(line.substr(1));
    } else if (line.starts_with('+')) {
      machine.devices[rest] = host::Access::granted;
    } else if (line.starts_with('@')) {
      machine.devices[rest] = host::Access::granted;
      text = &machine.files[rest];
    } else if (line.starts_with('?')) {
      text = &machine.reports[sys::replace_all(rest, "|", "\n")];
    } else {
      text->append(line).append("\n");
    }
  }
  return sys::parse_environment(variables);
}

// Two NVIDIA cards of different models, two AMD and two Intel.
const host::Host& mixed_host() {
  static const host::Host made = [] {
    host::Host host{.name = "node1", .cpus = {.allowed = {0, 1}}};
    for (int i = 0; i < 6; ++i) {
      host.gpus.push_back({.index = host::GpuIndex{i},
                           .vendor = std::string(host::vendors()[i / 2]->name),
                           .pci = {.bus = i + 1U},
                           .uuid = format("GPU-ab{}f0000", i),
                           .model = format("M{}", i),
                           .node = format("/dev/nvidia{}", i)});
    }
    return host;
  }();
  return made;
}

void require_distinct(const host::Host& host, std::vector<host::GpuIndex> gpus) {
  std::sort(gpus.begin(), gpus.end());
  require(std::adjacent_find(gpus.begin(), gpus.end()) == gpus.end());
  require(gpus.empty() || static_cast<std::size_t>(gpus.back()) < host.gpus.size());
}

void plan_a_job(const host::Host& host, const grant::Grant& grant, const config::Settings& settings) {
  const plan::Request request{.gpu_count = 1};
  const plan::Need need = plan::determine_need(request, host, grant, settings);
  const auto gpus = plan::choose_gpus(need, host, need.candidates);
  if (!gpus) return;
  for (const auto& limit : grant.limits) require(gpus->empty() || !limit.forbids(host.at(gpus->front())));
  plan::make_plan(request, {*gpus}, host, grant, {});
}

sys::Fd in_memory(std::string_view input) {
  sys::Fd file(memfd_create("input", MFD_CLOEXEC));
  require(sys::write_all(file.get(), input) && lseek(file.get(), 0, SEEK_SET) == 0);
  return file;
}

void masks(std::string_view input) {
  host::RecordedMachine machine;
  const auto environment = furnish(machine, input);
  plan::thread_variables({.threads = 4, .binding = true}, {}, 8, environment);
  for (const host::Vendor* vendor : host::vendors()) {
    const auto mask = vendor->read_mask(machine, mixed_host(), environment).value_or(host::MaskReading{});
    require_distinct(mixed_host(), mask.gpus);
    for (const auto index : mask.gpus) require(mixed_host().at(index).vendor == vendor->name);
  }
}

// All that users type.
void selectors(std::string_view input) {
  const auto line = input.substr(0, input.find('\n'));
  allowing_refusal([&] { require(!config::parse_gpu_ids(line).empty()); });
  allowing_refusal([&] { config::format_size(config::parse_size(line)); });
  allowing_refusal([&] { require(config::parse_duration(line) >= sys::Duration{}); });
  allowing_refusal([&] {
    const config::CommandList list = config::parse_command_list(input).commands;
    list.for_each([](const auto& command) { require(!sys::contains(command.program(), '=')); });
    require(config::CommandList::unpack(list.pack()).size() == list.size());
  });
  launch::mentioned_in_tmp({input});
  allowing_refusal([&] { config::parse_future_time(input, 1798000000); });
  allowing_refusal([&] { config::parse_days_ago(input, 1798000000); });
  allowing_refusal([&] { config::parse_host_names(line); });
  config::Settings settings;
  for (auto& selector : config::parse_selector(line)) settings.exclude.push_back({std::move(selector), ""});
  plan_a_job(mixed_host(), {}, settings);
}

void grants(std::string_view input) {
  host::RecordedMachine machine;
  const auto environment = furnish(machine, input);
  const config::Settings settings{.slot_is_gpu = true};
  const grant::Context context{machine, mixed_host(), environment, settings, environment.contains("HOOK")};
  allowing_refusal([&] { grant::find_rank(environment); });
  const auto job = grant::detect_job(context, {});
  if (!job) return;
  const grant::Grant grant = grant::read_grant(*job, context);
  for (const auto& limit : grant.limits) require_distinct(mixed_host(), limit.gpus);
  plan_a_job(mixed_host(), grant, settings);
}

void procfs(std::string_view input) {
  host::RecordedMachine machine;
  const auto environment = furnish(machine, input);
  host::Host host = host::survey(machine, environment);
  host::read_usage(machine, host, host.reachable());
  host::read_cores(machine, host.cpus);
  for (const auto& gpu : host.gpus) require(&host.at(gpu.index) == &gpu);
  plan_a_job(host, {}, {});
}

void xorg(std::string_view input) {
  host::RecordedMachine machine;
  furnish(machine, input);
  for (const auto& device : diagnose::xorg_devices(machine)) {
    if (device.pci) require(diagnose::parse_bus_id(diagnose::format_bus_id(*device.pci)) == device.pci);
  }
}

void records(std::string_view input) {
  const auto list = [&](const auto& visit) {
    for (const auto name : sys::split(input, '\n')) visit(name);
  };
  const auto check = [](const ledger::JobInfo& info) {
    require(info.note == sys::printable(info.note) && info.program == sys::printable(info.program));
  };
  const ledger::Listing listing = ledger::list_ledger("", list);
  ledger::Contents contents{.now = sys::Time(std::chrono::hours(1))};
  for (const auto& [job, address, use, is_leaving] : listing.running) {
    check(job.info);
    require(ledger::decode_running(job.info.id, ledger::encode(job)).start == job.start);
    contents.holders.push_back({.job = job, .use = use, .is_leaving = is_leaving});
  }
  for (const auto& listed : listing.waiting) {
    check(listed.job.info);
    require(ledger::decode_waiting(listed.job.info.id, ledger::encode(listed.job)).ticket ==
            listed.job.ticket);
    contents.waiters.push_back({listed});
  }
  for (const auto& booking : listing.bookings) contents.bookings.push_back({booking.job});
  const queue::PolicyInput seen(contents, {.gpus_per_user = 2});
  const auto starts = policy::forecast(seen.state(), policy::decide(seen.state()));
  require(starts.size() == listing.waiting.size());
}

void snapshots(std::string_view input) {
  const sys::Fd file = in_memory(input);
  host::RecordedMachine machine;
  const state::Checkup checkup =
      state::check_recorded(state::replay_snapshot(format("/proc/self/fd/{}", file.get()), machine));
  state::examine(checkup);
  render::status_text(state::read_host_status(checkup.seen), 80);
  plan_a_job(checkup.seen.host, checkup.seen.grant, checkup.seen.settings);
}

// A job's, and the history.
void logs(std::string_view input) {
  diagnose::summarise_job(in_memory(input).get());
  history::Summariser summariser({{"", 0, 86400}, {"", 86400, 172800}}, 172800);
  for (const auto line : sys::split(input, '\n')) {
    const auto entry = history::parse_line(line);
    if (entry) summariser.add(*entry);
  }
  for (const auto& day : std::move(summariser).finish().days) require(day.gpu_seconds >= 0);
}

// A description, with line breaks in place of its NULs, and the lines of a journal.
void stored(std::string_view input) {
  for (const auto line : sys::split(input, '\n')) {
    if (const auto status = store::decode_status(line))
      require(store::decode_status(store::encode(*status)).has_value());
  }
  const std::string text = sys::replace_all(input, "\n", std::string(1, '\0'));
  allowing_refusal([&] { config::CommandList::unpack(text); });
  if (input.starts_with('{')) return;
  const store::Description job = store::decode(text, store::Reading::whole);
  require(store::decode(store::encode(job), store::Reading::whole).command == job.command);
}

// Another host's answer to `status --json`.
void answers(std::string_view input) {
  const std::vector reports{state::read_host_report("gpu1", input)};
  require(!sys::contains(render::lab_text(reports, 80), '\x1b'));
  require(render::status_page(reports, 0).find("<script") == std::string::npos);
  render::lab_json(reports);
}

// A request to the guard in the first 16 bytes, and then a line for each name that its sockets bear.
void requests(std::string_view input) {
  const guard::Rules rules = guard::decode_rules(
      "gpus_per_user 2\nlongest_job 9\ngpu 0 a guarded 1\ngpu 1 b guarded 2\ngpu 2 c open 3\ngpu 3 d open 4");
  const std::vector<guardd::Tenancy> others{{.id = "1", .user = 7, .gpus = {"a"}}};
  const guard::Request request = guardd::parse_request(input.substr(0, sizeof(guard::Request)));
  guardd::Tenancy newcomer{.id = "2", .user = 8, .shares = request.shares != 0};
  for (const auto name : sys::split(input.substr(sizeof(guard::Request)), '\n')) {
    if (const auto gpu = guardd::gpu_of_name(name)) newcomer.gpus.push_back(*gpu);
  }
  guardd::check_admission(newcomer, others, rules);
  const auto devices = rules.devices_of(newcomer.gpus);
  require(devices.size() <= 2 && !sys::contains(devices, 1U));
  newcomer.deadline = guardd::find_deadline(newcomer, request.grace_seconds, others, rules);
  require(newcomer.gpus.empty() || newcomer.deadline.value() < newcomer.start + std::chrono::hours(2));
  require(guardd::decode_tenancies(guardd::encode({newcomer})).at(0).gpus == newcomer.gpus);
}

}  // namespace

const std::map<std::string_view, Target>& targets() {
  static const std::map<std::string_view, Target> kAll{
      {"masks", masks},   {"selectors", selectors}, {"grants", grants},       {"procfs", procfs},
      {"xorg", xorg},     {"records", records},     {"snapshots", snapshots}, {"logs", logs},
      {"stored", stored}, {"answers", answers},     {"requests", requests}};
  return kAll;
}

}  // namespace gpuden::fuzz
