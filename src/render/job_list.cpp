#include "render/job_list.hpp"

#include <set>

#include "config/calendar.hpp"
#include "render/answers.hpp"
#include "render/json.hpp"
#include "render/phrases.hpp"
#include "render/table.hpp"
#include "sys/format.hpp"

namespace gpuden::render {
namespace {

using state::JobRow;
using store::State;

std::string cause_of(const JobRow& row, const state::JobList& list) {
  if (!row.waiter || !list.host) return row.status.cause;
  return format("place {}: it {}", row.waiter->place.value_or(0), describe_prospect(*row.waiter, *list.host));
}

std::string describe_length(const store::Status& status) {
  const bool is_known = status.started && (status.ended || status.state == State::running);
  if (!is_known) return "-";
  const std::chrono::duration<double> length(status.ended.value_or(sys::seconds_since_1970()) -
                                             status.started.value_or(0));
  return config::format_duration(std::chrono::round<sys::Duration>(length));
}

std::optional<std::string> advice_for(const store::Status& status) {
  if (!status.usage || status.state != State::succeeded) return std::nullopt;
  return store::advise(*status.usage, status.gpus.size());
}

Json usage_json(const store::Status& status) {
  const auto& usage = status.usage;
  if (!usage) return {};
  return {{"gpu_seconds", usage->gpu_seconds},
          {"cpu_seconds", usage->cpu_seconds},
          {"peak_memory", usage->peak_memory},
          {"cpus", or_null(usage->cpus())},
          {"gpu_load_percent", or_null(usage->load_percent())},
          {"peak_gpu_memory", or_null(usage->peak_gpu_memory)},
          {"advice", or_null(advice_for(status))}};
}

Colour colour_of(State state) {
  if (state == State::succeeded) return Colour::green;
  return store::is_final(state) ? Colour::yellow : Colour::none;
}

constexpr std::size_t kWidestCommand = 40;

// The words of a command that some of its siblings lack, each with the option before it.
std::string keep_differences(const std::vector<std::string_view>& words,
                             const std::function<bool(std::size_t)>& is_common) {
  std::string text;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const bool names_next = i + 1 < words.size() && words[i].starts_with('-') && !is_common(i + 1);
    if (!is_common(i) || names_next) {
      text += format("{} ", words[i]);
    } else if (!text.ends_with("... ")) {
      text += "... ";
    }
  }
  return std::string(sys::trim(text));
}

// Of a command that is too long, it keeps what tells it from the others that start alike.
Strings shorten_commands(const std::vector<JobRow>& rows) {
  using Pair = std::pair<std::string_view, std::string_view>;  // a word, and the one before it
  struct Family {
    std::set<std::string_view> commands;
    std::map<Pair, std::size_t> counts;
  };
  const auto pair_at = [](const auto& words, std::size_t i) {
    return Pair(i > 0 && words[i - 1].starts_with('-') && !sys::contains(words[i - 1], '=') &&
                        !words[i].starts_with('-')
                    ? words[i - 1]
                    : "",
                words[i]);
  };
  const auto family_of = [](const JobRow& row) {
    return std::string_view(row.command).substr(0, kWidestCommand / 2);
  };
  std::map<std::string_view, Family> families;
  for (const JobRow& row : rows) {
    Family& family = families[family_of(row)];
    if (row.command.size() <= kWidestCommand || !family.commands.insert(row.command).second) continue;
    const auto words = sys::words(row.command);
    std::set<Pair> own;
    for (std::size_t i = 0; i < words.size(); ++i) own.insert(pair_at(words, i));
    for (const Pair& pair : own) ++family.counts[pair];
  }

  Strings shortened;
  for (const JobRow& row : rows) {
    Family& family = families[family_of(row)];
    const auto words = sys::words(row.command);
    const auto is_common = [&](std::size_t i) {
      return family.counts[pair_at(words, i)] == family.commands.size();
    };
    const bool has_siblings = row.command.size() > kWidestCommand && family.commands.size() > 1;
    const std::string differences = has_siblings ? keep_differences(words, is_common) : "...";
    shortened.push_back(differences == "..." ? row.command : differences);
  }
  return shortened;
}

Row describe(const JobRow& row, const std::string& command, const state::JobList& list, time_t now) {
  const store::Status& status = row.status;
  const auto brief = [&](double time) { return config::format_time_briefly(static_cast<time_t>(time), now); };
  std::string detail = cause_of(row, list);
  if (status.counts) {
    const bool says_it_all = detail.empty() || (status.state == State::failed && status.counts->to_go == 0);
    std::string counts = describe_counts(*status.counts, store::is_final(status.state));
    if (status.state == State::cancelled)
      counts = sys::replace_all(counts, " failed", " cancelled or failed");
    detail = counts + (says_it_all ? "" : "; " + detail);
  }
  const auto add = [&](const std::string& more) { detail += (detail.empty() ? "" : "; ") + more; };
  if (status.tries - status.restarts > 1) add(format("try {}", status.tries - status.restarts));
  if (status.restarts > 0) add(sys::counted(status.restarts, "restart"));
  if (status.versions > 1) add(format("its commands saw {} different versions of the code", status.versions));
  return {{row.id, store::name_of(status.state), row.sweep ? "" : brief(row.submitted),
           status.started ? brief(*status.started) : "-", describe_length(status), row.name.value_or(command),
           detail},
          colour_of(status.state)};
}

}  // namespace

std::string jobs_text(const state::JobList& list) {
  if (list.rows.empty()) return "No submitted jobs.\n";
  const time_t now = time(nullptr);
  std::vector<Row> rows;
  rows.reserve(list.rows.size());
  const Strings commands = shorten_commands(list.rows);
  for (std::size_t i = 0; i < commands.size(); ++i)
    rows.push_back(describe(list.rows[i], commands[i], list, now));
  // The cause is what one has come for, so it wraps rather than being cut.
  constexpr std::size_t kUncut = 999;
  return render_table(
      {{"JOB"}, {"STATE"}, {"SENT"}, {"START"}, {"RAN", 7, true}, {"WHAT", kWidestCommand}, {"CAUSE"}},
      std::move(rows), kUncut);
}

std::string usage_text(const state::JobList& list) {
  std::string text;
  for (const JobRow& row : list.rows) {
    if (!row.status.usage) continue;
    text += format("{}: {}\n", row.id, store::describe_usage(*row.status.usage, row.status.gpus.size()));
    if (const auto advice = advice_for(row.status)) text += format("{}: {}\n", row.id, *advice);
  }
  return text.empty() ? "" : "\n" + text;
}

std::string failures_text(const state::JobList& list) {
  if (list.rows.empty()) return "No failed jobs.\n";
  const Strings commands = shorten_commands(list.rows);
  std::map<std::string, std::vector<std::size_t>> by_cause;
  for (std::size_t i = 0; i < list.rows.size(); ++i) {
    const store::Status& status = list.rows[i].status;
    by_cause[format("{}: {}", store::name_of(status.state), status.cause)].push_back(i);
  }
  std::vector<std::pair<std::string, std::vector<std::size_t>>> groups(by_cause.begin(), by_cause.end());
  std::ranges::stable_sort(groups, std::greater(), [](const auto& group) { return group.second.size(); });

  std::string text;
  for (const auto& [cause, members] : groups) {
    text += format("{} {}\n", members.size(), sys::printable(cause));
    for (const std::size_t i : members)
      text += format("  {}  {}\n", list.rows[i].id,
                     fit(list.rows[i].name.value_or(commands[i]), 2 * kWidestCommand));
  }
  return text;
}

std::string jobs_json(const state::JobList& list, const std::exception* error) {
  Json document = error != nullptr ? describe_as_json(*error) : Json{{"schema", kSchema}};
  document["jobs"] = Json::array();
  for (const JobRow& row : list.rows) {
    const store::Status& status = row.status;
    const std::string cause = cause_of(row, list);
    document["jobs"].push_back({{"id", row.id},
                                {"name", or_null(row.name)},
                                {"state", store::name_of(status.state)},
                                {"exit_code", or_null(status.exit_code)},
                                {"log", row.log},
                                {"cause", cause.empty() ? Json() : Json(cause)},
                                {"command", row.command},
                                {"host", row.host.empty() ? Json() : Json(row.host)},
                                {"submitted", row.submitted > 0 ? Json(row.submitted) : Json()},
                                {"started", or_null(status.started)},
                                {"ended", or_null(status.ended)},
                                {"tries", status.tries},
                                {"sweep", or_null(row.sweep)},
                                {"counts", or_null(status.counts)},
                                {"folder", row.folder.empty() ? Json() : Json(row.folder)},
                                {"gpus", status.gpus},
                                {"restarts", status.restarts},
                                {"commit", status.commit.empty() ? Json() : Json(status.commit)},
                                {"dirty", status.commit.empty() ? Json() : Json(!status.changes.empty())},
                                {"usage", usage_json(status)}});
  }
  return to_text(document);
}

}  // namespace gpuden::render
