#include "store/description.hpp"

#include "grant/pool.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::store {
namespace {

constexpr std::string_view kHeading = "gpuden_job=";
constexpr int kVersion = 2;
constexpr std::string_view kEnd = "end=";

// What is not set has no field, and a list has one for each item.
void for_each_field(auto& job, auto visit) {
  visit("id", job.id);
  visit("host", job.host);
  visit("submitted", job.submitted);
  visit("name", job.extras.name);
  visit("after", job.extras.after);
  visit("after_any", job.extras.after_any);
  visit("resumable", job.extras.resumable);
  visit("retries", job.extras.retries);
  visit("at_once", job.extras.most_at_once);
  visit("on_end", job.extras.on_end);
  visit("word", job.command);
  visit("input", job.input);
  visit("sandbox", job.sandbox);
  visit("nested", job.is_nested);
  visit("folder", job.folder);
  visit("umask", job.umask);

  auto& options = job.options;
  visit("gpus", options.request.gpu_count);
  visit("gpu-ids", options.request.gpu_ids);
  visit("model", options.request.model);
  visit("min-mem", options.request.min_memory);
  visit("debuggable", options.request.debuggable);
  visit("share", options.request.share);
  visit("cpus", options.request.cpu_count);
  visit("mem", options.request.host_memory);
  visit("threads", options.request.threads);
  visit("uuids", options.request.uuids);
  visit("wait", options.longest_wait);
  visit("time", options.terms.limit);
  visit("grace", options.terms.grace);
  visit("wait-all", options.wait_all);
  visit("note", options.note);
  visit("in", options.reservation);
  visit("fence", options.fence);
  visit("private-tmp", options.workspace.private_tmp);
  visit("tmp-dir", options.workspace.lasting_folder);
  visit("opencl", options.opencl_place);

  if (job.script) {
    visit("script", job.script->path);
    visit("script_word", job.script->word);
    visit("script_copy", job.script->checksum);
  }
  if (job.booked) {
    visit("booked", job.booked->start);
    visit("boot", job.booked->boot);
  }
  if (!job.sweep) return;
  visit("sweep", job.sweep->name);
  visit("file", job.sweep->file);
  visit("logs", job.sweep->logs);
  visit("commands", job.sweep->checksum);
}

// Sizes and durations are exact, and yet in the words that version 1 has them in.
Strings spell(const std::string& text) { return {text}; }
Strings spell(const Strings& texts) { return texts; }
Strings spell(std::signed_integral auto number) { return {std::to_string(number)}; }
Strings spell(mode_t mode) { return {format("{:03o}", mode)}; }
Strings spell(bool is_set) { return is_set ? Strings{""} : Strings{}; }
Strings spell(config::Bytes size) { return {format("{:.10f}K", static_cast<double>(size) / 1024)}; }
Strings spell(sys::Duration span) { return {format("{:.9f}s", sys::seconds_in(span))}; }
Strings spell(config::FenceMode mode) { return {std::string(name_of(mode))}; }

Strings spell(const plan::ThreadChoice& threads) {
  if (threads.off) return {"off"};
  return threads.count ? spell(*threads.count) : Strings{};
}

Strings spell(const std::vector<config::Selector>& gpus) {
  Strings names;
  for (const config::Selector& gpu : gpus) names.push_back(gpu.text);
  return names.empty() ? Strings{} : Strings{sys::join(names, ",")};
}

template <typename Value>
Strings spell(const std::optional<Value>& value) {
  return value ? spell(*value) : Strings{};
}

void read(std::string_view text, std::string& value) { value = text; }
void read(std::string_view text, Strings& texts) { texts.emplace_back(text); }
void read(std::string_view text, int& count) { count = config::parse_count(text, 0); }
void read(std::string_view text, std::int64_t& time) {
  time = sys::to_number<std::int64_t>(text).value_or(0);
}
void read(std::string_view text, mode_t& mode) { mode = sys::to_number<mode_t>(text, 8).value_or(077); }
void read(std::string_view /*text*/, bool& is_set) { is_set = true; }
void read(std::string_view text, config::Bytes& size) { size = config::parse_size(text); }
void read(std::string_view text, config::FenceMode& mode) { mode = config::parse_fence_mode(text); }
void read(std::string_view text, std::vector<config::Selector>& gpus) { gpus = config::parse_gpu_ids(text); }

void read(std::string_view text, sys::Duration& span) {
  span = config::parse_duration(config::with_seconds_if_bare(text));
}

void read(std::string_view text, plan::ThreadChoice& threads) {
  threads = {.off = sys::lower(sys::trim(text)) == "off"};
  if (!threads.off) threads.count = config::parse_count(text, 1);
}

template <typename Value>
void read(std::string_view text, std::optional<Value>& value) {
  read(text, value.emplace());
}

void read_field(Description& job, std::string_view field) {
  const std::string_view key = field.substr(0, field.find('='));
  const std::string_view text = field.substr(std::min(key.size() + 1, field.size()));
  if (key == "sweep") job.sweep.emplace();
  if (key == "script") job.script.emplace();
  if (key == "booked") job.booked.emplace();
  for_each_field(job, [&](std::string_view name, auto& value) {
    if (name == key) read(text, value);
  });
}

// Version 1 has the options as they were typed, each as option=NAME=VALUE.
void read_typed_option(Description& job, std::string_view option, std::string_view home) {
  read_field(job, option == "no-wait=" ? "wait=0s" : option);
  plan::Options& options = job.options;
  if (auto& model = options.request.model) model = std::string(sys::trim(*model));
  for (auto* path : {&options.workspace.lasting_folder, &options.opencl_place}) {
    if (*path && !home.empty() && (*path)->starts_with("~/")) (*path)->replace(0, 1, home);
  }
}

// Part of a command must never run.
bool is_whole(std::string_view text, int version) {
  if (!text.ends_with('\0')) return false;
  text.remove_suffix(1);
  const std::size_t last_field = text.rfind('\0') + 1;
  const std::string checksum = version == 1 ? "" : sys::fingerprint(text.substr(0, last_field));
  return text.substr(last_field) == format("{}{}", kEnd, checksum);
}

Description read_fields(const std::vector<std::string_view>& fields, Reading reading) {
  constexpr std::string_view kVariable = "env=";
  constexpr std::string_view kHome = "env=HOME=";
  constexpr std::string_view kTypedOption = "option=";
  const auto home_field = std::ranges::find_if(fields, [&](auto field) { return field.starts_with(kHome); });
  const std::string_view home = home_field == fields.end() ? "" : home_field->substr(kHome.size());

  Description job;
  std::vector<std::string_view> variables;
  for (const std::string_view field : fields) {
    if (field.starts_with(kVariable)) {
      variables.push_back(field.substr(kVariable.size()));
    } else if (field.starts_with(kTypedOption)) {
      read_typed_option(job, field.substr(kTypedOption.size()), home);
    } else {
      read_field(job, field);
    }
  }
  if (reading == Reading::whole) job.environment = sys::parse_environment(variables);
  return job;
}

}  // namespace

std::string encode(const Description& description) {
  std::string text = format("{}{}{}", kHeading, kVersion, '\0');
  for_each_field(description, [&](std::string_view key, const auto& value) {
    for (const std::string& spelt : spell(value)) text += format("{}={}{}", key, spelt, '\0');
  });
  for (const auto& [name, value] : description.environment) text += format("env={}={}{}", name, value, '\0');
  return format("{}{}{}{}", text, kEnd, sys::fingerprint(text), '\0');
}

Description decode(std::string_view text, Reading reading) {
  const auto fields = sys::split(text, '\0');
  if (!text.starts_with(kHeading)) throw sys::Error(kDamagedDescription);
  const int version = sys::to_number<int>(fields[0].substr(kHeading.size())).value_or(0);
  if (version > kVersion) throw sys::Error("it was stored by a later gpuden");
  if (!is_whole(text, version)) throw sys::Error(kDamagedDescription);

  Description job;
  try {
    job = read_fields(fields, reading);
  } catch (const sys::Error& error) {
    throw sys::Error(format("{}: {}", kDamagedDescription, error.what()));
  }
  const bool names_ids =
      grant::is_job_id(job.id) && std::ranges::all_of(job.extras.prerequisites(), grant::is_job_id);
  const bool has_work =
      job.sweep || job.booked || std::ssize(job.command) > (job.script ? job.script->word : 0);
  if (!names_ids || !has_work) throw sys::Error(kDamagedDescription);
  return job;
}

}  // namespace gpuden::store
