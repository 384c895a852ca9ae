#include "render/job_list.hpp"

#include "config/calendar.hpp"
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

Colour colour_of(State state) {
  if (state == State::succeeded) return Colour::green;
  return store::is_final(state) ? Colour::yellow : Colour::none;
}

Row describe(const JobRow& row, const state::JobList& list, time_t now) {
  const store::Status& status = row.status;
  const auto brief = [&](double time) { return config::format_time_briefly(static_cast<time_t>(time), now); };
  std::string detail = cause_of(row, list);
  if (status.counts) {
    const bool says_it_all = detail.empty() || (status.state == State::failed && status.counts->to_go == 0);
    detail =
        describe_counts(*status.counts, store::is_final(status.state)) + (says_it_all ? "" : "; " + detail);
  }
  if (status.tries > 1) detail += format("{}try {}", detail.empty() ? "" : "; ", status.tries);
  return {{row.id, store::name_of(status.state), row.sweep ? "" : brief(row.submitted),
           status.started ? brief(*status.started) : "-", describe_length(status),
           row.name.value_or(row.command), detail},
          colour_of(status.state)};
}

}  // namespace

std::string jobs_text(const state::JobList& list) {
  if (list.rows.empty()) return "No submitted jobs.\n";
  const time_t now = time(nullptr);
  std::vector<Row> rows;
  rows.reserve(list.rows.size());
  for (const JobRow& row : list.rows) rows.push_back(describe(row, list, now));
  // The cause is what one has come for, so it wraps rather than being cut.
  constexpr std::size_t kUncut = 999;
  return render_table({{"JOB"}, {"STATE"}, {"SENT"}, {"START"}, {"RAN", 7, true}, {"WHAT", 30}, {"CAUSE"}},
                      std::move(rows), kUncut);
}

std::string jobs_json(const state::JobList& list) {
  Json document{{"schema", kSchema}, {"jobs", Json::array()}};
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
                                {"counts", or_null(status.counts)}});
  }
  return to_text(document);
}

}  // namespace gpuden::render
