#include "config/calendar.hpp"

#include <array>
#include <chrono>

#include "config/units.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {
namespace {

using Date = std::chrono::sys_days;
using std::chrono::days;

constexpr int kHour = 3600;
constexpr int kDay = 24 * kHour;
constexpr std::string_view kWeekdays = "sunday monday tuesday wednesday thursday friday saturday";
constexpr std::string_view kMonths =
    "january february march april may june july august september october november december";

// What a text says. Any part may be missing.
struct Parts {
  std::optional<int> year;
  std::optional<int> month;
  std::optional<int> day;
  std::optional<int> weekday;  // from Sunday
  std::optional<int> days_from_today;
  std::optional<int> time_of_day;  // in seconds
  std::optional<int> utc_offset;
  std::optional<std::string> zone;  // such as "cest"

  [[nodiscard]] bool names_a_day() const { return year || month || day || weekday || days_from_today; }
};

tm local(time_t time) {
  tm fields{};
  tzset();
  localtime_r(&time, &fields);
  return fields;
}

std::string print(const tm& fields, const char* pattern) {
  std::array<char, 128> text{};
  // NOLINTNEXTLINE(clang-diagnostic-format-nonliteral)
  return {text.data(), strftime(text.data(), text.size(), pattern, &fields)};
}

Date date_of(time_t time) {
  const tm fields = local(time);
  return std::chrono::year(fields.tm_year + 1900) / (fields.tm_mon + 1) / fields.tm_mday;
}

std::optional<int> find_name(std::string_view word, std::string_view names) {
  const auto all = sys::words(names);
  for (int position = 0; position < std::ssize(all); ++position) {
    if (word.size() >= 3 && all[position].starts_with(word)) return position;
  }
  return std::nullopt;
}

std::optional<int> number_below(std::string_view digits, int limit) {
  const auto number = sys::to_number<std::uint16_t>(digits);
  if (!number || *number >= limit) return std::nullopt;
  return *number;
}

// "9:00", "9:00:30", "9am", "9:30pm". A bare number could be a day.
std::optional<int> read_clock(std::string_view word) {
  if (word == "noon") return 12 * kHour;
  const bool is_afternoon = word.ends_with("pm");
  const bool counts_to_twelve = is_afternoon || word.ends_with("am");
  const auto fields = sys::split(word.substr(0, word.size() - (counts_to_twelve ? 2 : 0)), ':');
  if (fields.size() < (counts_to_twelve ? 1U : 2U) || fields.size() > 3) return std::nullopt;
  int seconds = 0;
  for (std::size_t position = 1; position < 3; ++position) {
    const std::string_view digits = position < fields.size() ? fields[position] : "00";
    const auto amount = number_below(digits, 60);
    if (!amount || digits.size() != 2) return std::nullopt;
    seconds = seconds * 60 + *amount;
  }
  const auto hour = number_below(fields[0], counts_to_twelve ? 13 : 24);
  if (!hour || (counts_to_twelve && hour == 0)) return std::nullopt;
  if (!counts_to_twelve) return *hour * kHour + seconds;
  return (*hour % 12 + (is_afternoon ? 12 : 0)) * kHour + seconds;
}

// "z", "utc", "+01:00", "-0500", "+01"
std::optional<int> read_offset(std::string_view word) {
  if (word == "z" || word == "utc" || word == "gmt") return 0;
  if (!word.starts_with('+') && !word.starts_with('-')) return std::nullopt;
  std::string digits = sys::replace_all(word.substr(1), ":", "");
  if (digits.size() == 2) digits += "00";
  if (digits.size() != 4) return std::nullopt;
  const auto hours = number_below(digits.substr(0, 2), 15);
  const auto minutes = number_below(digits.substr(2), 60);
  if (!hours || !minutes) return std::nullopt;
  return (*hours * kHour + *minutes * 60) * (word[0] == '-' ? -1 : 1);
}

// "3", "3rd"
std::optional<int> read_day(std::string_view word) {
  for (const auto ending : sys::words("st nd rd th")) {
    if (word.ends_with(ending)) word.remove_suffix(2);
  }
  return number_below(word, 32);
}

// False if there is no value, or the part has one already.
template <typename Value>
bool fill(std::optional<Value>& part, const std::optional<Value>& value) {
  if (part || !value) return false;
  part = value;
  return true;
}

bool read_word(std::string_view word, Parts& parts) {
  if (word == "at" || word == "on" || word == "this") return true;
  if (const auto day = find_name(word, "yesterday today tomorrow"))
    return fill(parts.days_from_today, {*day - 1});
  if (const auto month = find_name(word, kMonths)) return fill(parts.month, {*month + 1});
  if (const auto weekday = find_name(word, kWeekdays)) return fill(parts.weekday, weekday);
  if (const auto offset = read_offset(word)) return fill(parts.utc_offset, offset);
  if (const auto clock = read_clock(word)) return fill(parts.time_of_day, clock);
  if (const auto day = read_day(word)) return fill(parts.day, day);
  if (const auto date = sys::split(word, '-'); date.size() == 3 && date[0].size() == 4) {
    return fill(parts.year, number_below(date[0], 2200)) && fill(parts.month, number_below(date[1], 13)) &&
           fill(parts.day, number_below(date[2], 32));
  }
  if (word.size() == 4 && fill(parts.year, number_below(word, 2200))) return true;
  tzset();
  const bool is_local_zone = word == sys::lower(tzname[0]) || word == sys::lower(tzname[1]);
  return is_local_zone && fill(parts.zone, {std::string(word)});
}

// Puts a space between an ISO time's date, clock and offset, and none before "am" and "pm".
std::string separate_words(std::string_view typed) {
  std::string text;
  bool is_in_clock = false;
  for (const char letter : sys::lower(typed)) {
    const bool follows_digit = !text.empty() && text.back() >= '0' && text.back() <= '9';
    const bool ends_iso_date = letter == 't' && follows_digit && text.size() == 10 && text[4] == '-';
    const bool starts_offset = is_in_clock && (letter == '+' || letter == '-' || letter == 'z');
    if (starts_offset) text += ' ';
    text += ends_iso_date || letter == ',' ? ' ' : letter;
    is_in_clock = letter == ':' || (is_in_clock && !starts_offset && text.back() != ' ');
  }
  return sys::replace_all(sys::replace_all(text, " am", "am"), " pm", "pm");
}

std::optional<Parts> read_parts(std::string_view text) {
  Parts parts;
  const std::string separated = separate_words(text);
  for (const auto word : sys::words(separated)) {
    if (!read_word(word, parts)) return std::nullopt;
  }
  const bool is_half_a_date =
      parts.month.has_value() != parts.day.has_value() || (parts.year && !parts.month);
  if (is_half_a_date) return std::nullopt;
  return parts;
}

bool is_on_date(const Parts& parts, Date date, Date today) {
  const std::chrono::year_month_day named(date);
  const auto agrees = [](std::optional<int> part, auto value) {
    return !part || *part == static_cast<int>(value);
  };
  return agrees(parts.year, named.year()) && agrees(parts.month, static_cast<unsigned>(named.month())) &&
         agrees(parts.day, static_cast<unsigned>(named.day())) &&
         agrees(parts.days_from_today, (date - today).count());
}

bool is_on_weekday(const Parts& parts, Date date) {
  return !parts.weekday || *parts.weekday == static_cast<int>(std::chrono::weekday(date).c_encoding());
}

// The first day from `from` on, forwards or backwards, that the text can mean.
std::optional<Date> find_date(const Parts& parts, Date from, days step, Date today) {
  constexpr int kTenYears = 3660;
  for (Date date = from; std::abs((date - today).count()) < kTenYears; date += step) {
    if (!is_on_date(parts, date, today)) continue;
    if (is_on_weekday(parts, date)) return date;
    if (parts.day || parts.days_from_today) throw sys::Error("the weekday does not go with the date");
  }
  return std::nullopt;
}

// None where the clocks go forward, and two where they go back.
std::vector<time_t> find_instants(const Parts& parts, Date date) {
  const time_t as_if_utc = time_t{kDay} * date.time_since_epoch().count() + parts.time_of_day.value_or(0);
  if (parts.utc_offset) return {as_if_utc - *parts.utc_offset};
  std::vector<time_t> instants;
  for (const time_t nearby : {as_if_utc - kDay, as_if_utc + kDay}) {
    const time_t instant = as_if_utc - local(nearby).tm_gmtoff;
    const tm fields = local(instant);
    const bool is_in_zone = !parts.zone || parts.zone == sys::lower(print(fields, "%Z"));
    if (instant + fields.tm_gmtoff == as_if_utc && is_in_zone && !sys::contains(instants, instant))
      instants.push_back(instant);
  }
  return instants;
}

// "in 2h", "+2h", "now"
std::optional<time_t> read_relative_time(std::string_view text, time_t now) {
  if (text == "now") return now;
  for (const std::string_view start : {"in ", "+", "now+", "now +"}) {
    if (text.starts_with(start))
      return now + std::chrono::ceil<std::chrono::seconds>(parse_duration(text.substr(start.size()))).count();
  }
  return std::nullopt;
}

// Whoever types the present minute means now.
bool has_passed(time_t instant, time_t now) {
  constexpr int kMinute = 60;
  return instant + kMinute <= now;
}

// In the zone that the text names.
Date find_today(const Parts& parts, time_t now) {
  if (!parts.utc_offset) return date_of(now);
  return std::chrono::floor<days>(std::chrono::system_clock::from_time_t(now + *parts.utc_offset));
}

bool is_earlier_today(const Parts& parts, time_t now) {
  const auto instants = find_instants(parts, find_today(parts, now));
  if (!instants.empty()) return has_passed(instants.back(), now);
  const tm clock = local(now);
  return parts.time_of_day < clock.tm_hour * kHour + clock.tm_min * 60;
}

}  // namespace

time_t parse_future_time(std::string_view text, time_t now) {
  const char* examples = R"(write it like "fri 9:00", "tomorrow 2pm", "2027-01-03 14:30" or "in 2h")";
  if (const auto relative = read_relative_time(sys::lower(sys::trim(text)), now)) return *relative;
  const auto parts = read_parts(text);
  if (!parts) throw sys::Error(format("'{}' is not a time, or could mean several", text), examples);
  if (!parts->time_of_day) throw sys::Error(format("'{}' has no time of day", text), examples);

  const Date today = find_today(*parts, now);
  // "1 jan 9:00" at noon on that day is a slip, not next year's.
  const bool means_another_day = !parts->day && !parts->days_from_today && is_earlier_today(*parts, now);
  const Date from = today + days(means_another_day ? 1 : 0);
  auto date = find_date(*parts, from, days(1), today);
  if (!date) date = find_date(*parts, today, days(-1), today);
  if (!date) throw sys::Error(format("'{}' is no day within ten years", text));

  const auto instants = find_instants(*parts, *date);
  if (instants.empty()) throw sys::Error(format("there is no '{}' here, because of daylight saving", text));
  if (instants.size() > 1) {
    throw sys::Error(format("'{}' comes twice, since the clocks go back", text),
                     format("add {} for the first, or {} for the second", print(local(instants[0]), "%z"),
                            print(local(instants[1]), "%z")));
  }
  if (has_passed(instants[0], now)) throw sys::Error(format("{} has passed", format_time(instants[0])));
  return instants[0];
}

int parse_days_ago(std::string_view text, time_t now) {
  const std::string_view plain = sys::trim(text);
  if (plain.ends_with('d')) {
    if (const auto count = number_below(plain.substr(0, plain.size() - 1), 3660)) return *count;
  }
  const auto parts = read_parts(plain);
  if (!parts || !parts->names_a_day() || parts->time_of_day)
    throw sys::Error(format("'{}' is not a day", text), R"(write it like 2026-12-01, "1 dec", mon or 7d)");
  const Date today = date_of(now);
  const auto date = find_date(*parts, today, days(-1), today);
  if (!date) throw sys::Error(format("'{}' is no day of the last ten years", text));
  return static_cast<int>((today - *date).count());
}

std::optional<time_t> parse_end_of_day(std::string_view text) {
  const auto parts = read_parts(text);
  if (!parts || !parts->year || !parts->month || !parts->day || parts->time_of_day) return std::nullopt;
  if (!(std::chrono::year(*parts->year) / *parts->month / *parts->day).ok()) return std::nullopt;
  tm next_day{.tm_mday = *parts->day + 1,
              .tm_mon = *parts->month - 1,
              .tm_year = *parts->year - 1900,
              .tm_isdst = -1};
  return mktime(&next_day);
}

std::string format_time(time_t time) {
  const tm fields = local(time);
  return print(fields, fields.tm_sec == 0 ? "%a %Y-%m-%d %H:%M %Z" : "%a %Y-%m-%d %H:%M:%S %Z");
}

std::string format_time_briefly(time_t time, time_t now) {
  return print(local(time), date_of(time) == date_of(now) ? "%H:%M" : "%b %d %H:%M");
}

}  // namespace gpuden::config
