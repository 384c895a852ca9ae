#pragma once

#include <ctime>
#include <optional>
#include <string>
#include <string_view>

// Times as people write and read them, in the local time zone.
namespace gpuden::config {

// "fri 9:00", "tomorrow 2pm", "14:30", "3 jan 9:00", "2027-01-03T09:00+01:00", "in 2h". What is left out is
// taken for the next such time. Throws for one that is past, or that daylight saving skips or repeats.
time_t parse_future_time(std::string_view text, time_t now);

// "2026-12-01", "1 dec", "mon", "yesterday", "7d": how many days that is before today.
int parse_days_ago(std::string_view text, time_t now);

// For "2027-01-20", the first moment after that day. Nothing for any other text.
std::optional<time_t> parse_end_of_day(std::string_view text);

// "Fri 2027-01-01 09:00 CET"
std::string format_time(time_t time);
// "09:00" for today, and otherwise "Jan 01 09:00".
std::string format_time_briefly(time_t time, time_t now);

}  // namespace gpuden::config
