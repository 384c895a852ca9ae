#include "store/description.hpp"

#include "grant/pool.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::store {
namespace {

constexpr std::string_view kHeading = "gpuden_job=";
constexpr std::string_view kVersion = "1";
constexpr std::string_view kEnd = "end=";

void read_field(Description& job, std::string_view key, std::string_view value) {
  if (key == "id") job.id = value;
  if (key == "host") job.host = sys::printable(value);
  if (key == "submitted")
    job.submitted = static_cast<double>(sys::to_number<std::int64_t>(value).value_or(0)) / 1e6;
  if (key == "name") job.extras.name = value;
  if (key == "after") job.extras.after.emplace_back(value);
  if (key == "retries") job.extras.retries = sys::to_number<int>(value).value_or(0);
  if (key == "on_end") job.extras.on_end = value;
  if (key == "option") job.options.emplace_back(value);
  if (key == "word") job.command.emplace_back(value);
  if (key == "sweep") job.sweep = SweepSource{.name = std::string(value)};
  if (key == "file" && job.sweep) job.sweep->file = value;
  if (key == "logs" && job.sweep) job.sweep->logs = value;
  if (key == "folder") job.folder = value;
  if (key == "umask") job.umask = sys::to_number<mode_t>(value, 8).value_or(077);
}

}  // namespace

std::string encode(const Description& description) {
  std::string text = format("{}{}{}", kHeading, kVersion, '\0');
  const auto add = [&](std::string_view key, const std::optional<std::string>& value) {
    if (value) text += format("{}={}{}", key, *value, '\0');
  };
  add("id", description.id);
  add("host", description.host);
  add("submitted", std::to_string(static_cast<std::int64_t>(description.submitted * 1e6)));
  add("name", description.extras.name);
  for (const auto& id : description.extras.after) add("after", id);
  add("retries", std::to_string(description.extras.retries));
  add("on_end", description.extras.on_end);
  for (const auto& option : description.options) add("option", option);
  for (const auto& word : description.command) add("word", word);
  if (const auto& sweep = description.sweep) {
    add("sweep", sweep->name);
    add("file", sweep->file);
    add("logs", sweep->logs);
  }
  add("folder", description.folder);
  add("umask", format("{:03o}", description.umask));
  for (const auto& [name, value] : description.environment) add("env", format("{}={}", name, value));
  return text.append(kEnd) + '\0';
}

Description decode(std::string_view text, Reading reading) {
  const auto fields = sys::split(text, '\0');
  const bool has_heading = !fields.empty() && fields[0].starts_with(kHeading);
  if (has_heading && fields[0].substr(kHeading.size()) != kVersion)
    throw sys::Error("it was stored by a later gpuden");

  Description job;
  std::vector<std::string_view> variables;
  for (const auto field : fields) {
    const std::size_t equals = field.find('=');
    if (equals == std::string_view::npos) continue;
    if (!field.starts_with("env=")) {
      read_field(job, field.substr(0, equals), field.substr(equals + 1));
    } else if (reading == Reading::whole) {
      variables.push_back(field.substr(equals + 1));
    }
  }
  job.environment = sys::parse_environment(variables);
  // Part of a command must never run.
  const bool is_whole = has_heading && fields.size() > 2 && fields[fields.size() - 2] == kEnd;
  const bool names_ids = grant::is_job_id(job.id) &&
                         std::all_of(job.extras.after.begin(), job.extras.after.end(), grant::is_job_id);
  if (!is_whole || !names_ids || (job.command.empty() && !job.sweep))
    throw sys::Error("its description is damaged");
  return job;
}

}  // namespace gpuden::store
