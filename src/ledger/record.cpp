#include "ledger/record.hpp"

#include <unistd.h>

#include "ledger/fields.hpp"
#include "ledger/names.hpp"
#include "sys/format.hpp"
#include "sys/ranges.hpp"
#include "sys/text.hpp"

// docs/ledger.md has the table of keys.
namespace gpuden::ledger {
namespace {

constexpr std::size_t kLongestProgram = 64;

std::string in_mib(config::Bytes size) { return std::to_string(size / config::kMiB); }

std::optional<config::Bytes> from_mib(std::string_view text) {
  const auto mib = sys::to_number<std::uint32_t>(text);
  if (!mib) return std::nullopt;
  return *mib * config::kMiB;
}

FieldWriter begin_record(const JobInfo& info, sys::Time since) {
  FieldWriter fields;
  fields.add_span('t', since.time_since_epoch());
  fields.add('s', info.gpu_pool.name());
  fields.add('z', info.cpu_pool.name());
  return fields;
}

std::string end_record(FieldWriter fields, const JobInfo& info) {
  if (info.share) fields.add('m', in_mib(*info.share));
  if (info.terms.limit) fields.add_span(info.is_reservation ? 'R' : 'L', *info.terms.limit);
  if (info.user) fields.add('u', std::to_string(*info.user));
  if (info.terms.grace) fields.add_span('W', *info.terms.grace);
  if (info.is_resumable) fields.add('Y', "1");
  if (info.sweep) fields.add('S', info.sweep->label());
  if (info.follows) fields.add('P', std::to_string(*info.follows));
  fields.add('j', info.batch_key);
  fields.add('p', info.program.substr(0, kLongestProgram));
  fields.add('n', info.note.substr(0, kLongestNote));
  return fields.text();
}

std::optional<SweepPart> read_sweep_part(std::string_view label) {
  const auto parts = sys::split(label, '.');
  if (parts.size() != 2 || !grant::is_job_id(parts[0])) return std::nullopt;
  return SweepPart{std::string(parts[0]), sys::to_number<std::size_t>(parts[1]).value_or(0)};
}

JobInfo read_info(std::string id, const FieldReader& fields) {
  JobInfo info{.id = std::move(id),
               .gpu_pool = grant::Pool::parse(fields.text('s')),
               .cpu_pool = grant::Pool::parse(fields.text('z')),
               .user = fields.number<uid_t>('u'),
               .is_reservation = fields.has('R'),
               .is_resumable = fields.has('Y'),
               .batch_key = fields.text('j'),
               .program = sys::printable(fields.text('p').substr(0, kLongestProgram)),
               .note = fields.text('n')};
  info.terms.limit = fields.span(info.is_reservation ? 'R' : 'L');
  if (fields.has('m')) info.share = from_mib(fields.text('m')).value_or(0);
  if (const auto grace = fields.span('W')) info.terms.grace = std::min(*grace, config::kLongestGrace);
  info.sweep = read_sweep_part(fields.text('S'));
  info.follows = fields.number<pid_t>('P');
  return info;
}

sys::Time read_time(const FieldReader& fields, char key = 't') {
  return sys::Time(fields.span(key).value_or(sys::Duration{}));
}

// That of a restored job is from before the boot.
sys::Time read_ticket(const FieldReader& fields, char key = 't') {
  constexpr std::int64_t kEarliest = -(std::int64_t{1} << 61);
  const std::int64_t ticket = fields.number<std::int64_t>(key).value_or(0);
  return ticket < 0 ? sys::Time(sys::Duration(std::max(ticket, kEarliest))) : read_time(fields, key);
}

std::vector<int> read_cpus(const FieldReader& fields) {
  return sys::parse_ranges(fields.text('c')).value_or(std::vector<int>{});
}

void add_wanted_gpus(FieldWriter& fields, const WaitingJob& job) {
  Strings keys;
  Strings models;
  Strings capacities;
  bool has_several_models = false;
  for (const WantedGpu& gpu : job.gpus) {
    keys.push_back(gpu.key);
    models.push_back(std::to_string(gpu.model));
    has_several_models = has_several_models || gpu.model != 0;
    if (gpu.capacity) capacities.push_back(in_mib(*gpu.capacity));
  }
  fields.add_list('g', keys);
  if (has_several_models) fields.add_list('M', models);
  fields.add_list('K', capacities);
}

std::vector<WantedGpu> read_wanted_gpus(const FieldReader& fields) {
  const auto models = fields.list('M');
  const auto capacities = fields.list('K');
  std::vector<WantedGpu> gpus;
  for (auto& key : fields.list('g')) {
    if (is_reserved_key(key)) continue;  // as in stored snapshots
    const std::size_t position = gpus.size();
    WantedGpu& gpu = gpus.emplace_back(WantedGpu{.key = std::move(key)});
    if (position < models.size()) gpu.model = sys::to_number<int>(models[position]).value_or(0);
    if (position < capacities.size()) gpu.capacity = from_mib(capacities[position]);
  }
  return gpus;
}

}  // namespace

std::string SweepPart::label() const { return format("{}.{}", id, line); }

std::string SweepPart::job_id() const { return sys::fingerprint(label()).substr(8); }

std::string RunningJob::key_of(const std::string& gpu) const {
  for (const auto& key : reserved_keys) {
    if (gpu_of(key) == gpu) return key;
  }
  return gpu;
}

sys::Deadline RunningJob::end() const {
  if (!info.terms.limit) return std::nullopt;
  return start + *info.terms.limit;
}

std::string new_job_id() {
  return sys::fingerprint(format("{} {}", getpid(), sys::Clock::now().time_since_epoch().count())).substr(8);
}

std::string encode(const WaitingJob& job) {
  FieldWriter fields = begin_record(job.info, job.ticket);
  add_wanted_gpus(fields, job);
  fields.add('c', sys::format_ranges(job.cpus));
  fields.add_count('G', job.gpu_count);
  fields.add_count('C', job.cpu_count);
  if (job.order == config::QueueOrder::fair) fields.add('o', "f");
  if (job.may_use_reservations) fields.add('v', "1");
  fields.add('I', job.named_reservation.value_or(""));
  if (job.is_held) fields.add('H', "1");
  if (job.gives_up) fields.add_span('D', job.gives_up->time_since_epoch());
  if (job.is_booked) fields.add('b', "1");
  if (job.is_under_limit && job.info.user) fields.add('U', std::to_string(*job.info.user));
  return end_record(std::move(fields), job.info);
}

std::string encode(const RunningJob& job) {
  FieldWriter fields = begin_record(job.info, job.start);
  fields.add_list('g', job.gpus);
  fields.add('c', sys::format_ranges(job.cpus));
  fields.add_count('T', job.threads);
  fields.add_list('r', job.reserved_keys);
  if (job.borrowed_with) fields.add_span('k', job.borrowed_with->time_since_epoch());
  if (job.promise) fields.add_span('B', *job.promise - job.start);
  return end_record(std::move(fields), job.info);
}

WaitingJob decode_waiting(std::string id, std::string_view text) {
  const FieldReader fields(text);
  WaitingJob job{.info = read_info(std::move(id), fields),
                 .ticket = read_ticket(fields),
                 .gpus = read_wanted_gpus(fields),
                 .gpu_count = fields.count('G'),
                 .cpus = read_cpus(fields),
                 .cpu_count = fields.count('C'),
                 .is_under_limit = fields.has('U'),
                 .is_held = fields.has('H'),
                 .is_booked = fields.has('b')};
  if (fields.has('I')) job.named_reservation = fields.text('I');
  if (fields.has('D')) job.gives_up = read_time(fields, 'D');
  if (fields.text('o') == "f") job.order = config::QueueOrder::fair;
  // The records in 0.2's snapshots list the reserved keys instead of saying so.
  const bool lists_reserved_keys = is_reserved_key(fields.text('g'));
  job.may_use_reservations = !job.info.is_reservation && (fields.has('v') || lists_reserved_keys);
  return job;
}

RunningJob decode_running(std::string id, std::string_view text) {
  const FieldReader fields(text);
  RunningJob job{.info = read_info(std::move(id), fields),
                 .start = read_time(fields),
                 .gpus = fields.list('g'),
                 .reserved_keys = fields.list('r'),
                 .cpus = read_cpus(fields),
                 .threads = fields.count('T')};
  if (fields.has('k')) job.borrowed_with = read_ticket(fields, 'k');
  if (const auto promised = fields.span('B')) job.promise = job.start + *promised;
  return job;
}

}  // namespace gpuden::ledger
