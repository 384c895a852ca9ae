#include "cli/run_options.hpp"

#include "backend/naming.hpp"
#include "ledger/record.hpp"
#include "run/entering.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

using Text = const std::string&;

sys::Duration parse_time_limit(Text text) {
  const auto limit = config::parse_duration(text);
  if (limit == sys::Duration{})
    throw sys::Error(format("'{}' leaves the job no time", text), "for no limit, leave it out");
  return limit;
}

plan::ThreadChoice parse_threads(Text text) {
  if (sys::lower(sys::trim(text)) == "off") return {.off = true};
  const auto count = sys::to_number<std::uint16_t>(sys::trim(text)).value_or(0);
  if (count == 0) throw sys::Error(format("'{}' is neither a number from 1 up nor off", text));
  return {.count = count};
}

std::string parse_model(Text text) {
  if (sys::trim(text).empty()) throw sys::Error("the model is empty", "give part of its name, such as A100");
  return std::string(sys::trim(text));
}

sys::Duration parse_grace(Text text) {
  const auto grace = config::parse_duration(text);
  if (grace > config::kLongestGrace)
    throw sys::Error(format("'{}' is longer than the limit of an hour", text));
  return grace;
}

config::Bytes parse_share(Text text) {
  const config::Bytes size = config::parse_size(text);
  if (size == 0)
    throw sys::Error(format("'{}' is no memory at all", text),
                     "declare the most that the job will use, such as 8G");
  return size;
}

}  // namespace

// A shell leaves the tilde in --option=~/folder.
std::string parse_path(Text text) {
  if (text.empty()) throw sys::Error("the path is empty");
  const auto home = sys::lookup_filled(sys::current_environment(), "HOME");
  return home && text.starts_with("~/") ? *home + text.substr(1) : text;
}

std::string parse_note(Text text) {
  if (text.size() > ledger::kLongestNote) {
    throw sys::Error(format("it has {} bytes, and the limit is {}", text.size(), ledger::kLongestNote));
  }
  return text;
}

Option threads_option(plan::ThreadChoice& choice) {
  return {0, "threads", "N|off", "Set the thread variables to N, or leave them alone",
          [&](Text text) { choice = parse_threads(text); }};
}

Option in_option(RunOptions& options, const char* help) {
  return {0, "in", "ID", help, [&](Text text) { options.entered = text; }};
}

run::JobSpec resolve_spec(const RunOptions& options) {
  run::JobSpec spec = options.spec;
  if (!options.entered) return spec;
  const backend::JobName name = backend::find_jobs({*options.entered}, backend::Among::all)[0];
  run::enter(spec, name.line ? ledger::SweepPart{name.id, *name.line}.job_id() : name.id);
  return spec;
}

std::vector<Option> declare_run_options(RunOptions& options) {
  run::JobSpec& spec = options.spec;
  plan::Request& request = spec.request;
  return {
      {'g', "gpus", "N", "How many GPUs (default: the whole grant, or 1)",
       [&](Text text) { request.gpu_count = config::parse_count(text, 0); }},
      {'G', "gpu-ids", "LIST", "These GPUs: 0,2-3, UUIDs or PCI addresses",
       [&](Text text) { request.gpu_ids = config::parse_gpu_ids(text); }},
      {0, "model", "TEXT", "Only GPUs with TEXT in the model's name",
       [&](Text text) { request.model = parse_model(text); }},
      {0, "min-mem", "SIZE", "Only GPUs with this much memory, such as 24G",
       [&](Text text) { request.min_memory = config::parse_size(text); }},
      flag(0, "debuggable", "Only GPUs on which a debugger can work", request.debuggable),
      {0, "share", "SIZE", "This much of one GPU's memory, beside other sharers",
       [&](Text text) { request.share = parse_share(text); }},
      {'c', "cpus", "N", "Lease and pin N CPUs near the GPUs",
       [&](Text text) { request.cpu_count = config::parse_count(text, 1); }},
      {0, "mem", "SIZE", "Limit the job's host memory, such as 64G",
       [&](Text text) { request.host_memory = config::parse_host_memory(text); }},
      threads_option(request.threads),
      {'w', "wait", "DURATION", "Give up after waiting this long, such as 10m",
       [&](Text text) { spec.longest_wait = config::parse_duration(text); }},
      {0, "no-wait", "", "Give up unless the job can start now",
       [&](Text) { spec.longest_wait = sys::Duration{}; }},
      {'t', "time", "DURATION", "End the job after this long, such as 1h30m",
       [&](Text text) { spec.terms.limit = parse_time_limit(text); }},
      {0, "grace", "DURATION", "Time to save between SIGTERM and SIGKILL (default: 10s)",
       [&](Text text) { spec.terms.grace = parse_grace(text); }},
      flag(0, "wait-all", "Wait for leftover processes instead of ending them", spec.wait_all),
      {'n', "note", "TEXT", "Shown to everyone in `gpuden status`",
       [&](Text text) { spec.note = parse_note(text); }},
      {0, "fence", "MODE", "The fence: auto, require, landlock, namespaces or off",
       [&](Text text) { spec.fence = config::parse_fence_mode(text); }},
      flag(0, "per-rank", "One GPU for each rank of mpirun, srun or torchrun", spec.per_rank),
      flag(0, "uuids", "Put UUIDs in CUDA_VISIBLE_DEVICES", request.uuids),
      flag(0, "private-tmp", "Give the job a /tmp of its own, not only a TMPDIR", spec.workspace.private_tmp),
      {0, "tmp-dir", "DIR", "Use this lasting folder of yours as the temp folder",
       [&](Text text) { spec.workspace.lasting_folder = parse_path(text); }},
      {0, "opencl", "DIR", "Use the OpenCL runtime in an SDK or conda environment",
       [&](Text text) { spec.opencl_place = parse_path(text); }},
      flag(0, "dry-run", "Show what would be applied, and why; run nothing", options.dry_run),
      flag(0, "json", "With --dry-run: print JSON", options.json),
      host_option(options.snapshot),
      flag('q', "quiet", "Print errors only", options.quiet),
  };
}

}  // namespace gpuden::cli
