#include "config/calendar.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "sys/error.hpp"

namespace gpuden::test {
namespace {

using testing::HasSubstr;

constexpr time_t kHour = 3600;
constexpr time_t kWednesdayNoon =
    1805886000;  // 2027-03-24 in Central Europe, four days before the clocks go forward

class Times : public testing::Test {
 protected:
  void SetUp() override { setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1); }
  void TearDown() override { unsetenv("TZ"); }

  static std::string read(std::string_view text, time_t now = kWednesdayNoon) {
    try {
      return config::format_time(config::parse_future_time(text, now));
    } catch (const sys::Error& error) {
      return std::string(error.what()) + "; " + error.help();
    }
  }
};

TEST_F(Times, OneTimeHasManySpellings) {
  for (const char* text :
       {"fri 9:00", " Friday, 9am ", "9:00 AM fri", "on fri at 09:00", "26 mar 9:00", "March 26th 2027 9:00",
        "2027-03-26 09:00", "2027-03-26T09:00", "2027-03-26T08:00:00Z", "2027-03-26T03:00-05:00", "in 45h",
        "+1d21h", "Fri 2027-03-26 09:00 CET"}) {
    EXPECT_EQ(read(text), "Fri 2027-03-26 09:00 CET") << text;
  }
}

TEST_F(Times, WhatIsLeftOutMeansTheNextSuchTime) {
  EXPECT_EQ(read("14:30"), "Wed 2027-03-24 14:30 CET");
  for (const char* text : {"12:00", "wed 12:00", "11:00Z"})
    EXPECT_EQ(read(text, kWednesdayNoon + 59), "Wed 2027-03-24 12:00 CET") << text;
  EXPECT_EQ(read("12:00", kWednesdayNoon + 60), "Thu 2027-03-25 12:00 CET");
  EXPECT_EQ(read("9:00"), "Thu 2027-03-25 09:00 CET");
  EXPECT_EQ(read("12am"), "Thu 2027-03-25 00:00 CET");
  EXPECT_EQ(read("tomorrow 12pm"), "Thu 2027-03-25 12:00 CET");
  EXPECT_EQ(read("wed 13:00"), "Wed 2027-03-24 13:00 CET");
  EXPECT_EQ(read("wed 9:00"), "Wed 2027-03-31 09:00 CEST");
  EXPECT_EQ(read("3 jan noon"), "Mon 2028-01-03 12:00 CET");
}

TEST_F(Times, TheDayIsThatOfTheTypedZone) {
  constexpr time_t kThursdayAtOne = kWednesdayNoon + 13 * kHour;
  EXPECT_EQ(read("23:00 -08:00", kThursdayAtOne), "Thu 2027-03-25 08:00 CET");
  EXPECT_EQ(read("tomorrow 9:00 -08:00", kThursdayAtOne), "Thu 2027-03-25 18:00 CET");
  EXPECT_EQ(read("0:30 +14:00"), "Thu 2027-03-25 11:30 CET");
}

TEST_F(Times, DaylightSavingMovesNoClockTime) {
  EXPECT_EQ(config::parse_future_time("mon noon", kWednesdayNoon), kWednesdayNoon + (5 * 24 - 1) * kHour);
  EXPECT_EQ(read("tomorrow 0:30", kWednesdayNoon + (3 * 24 + 11) * kHour + 1800), "Sun 2027-03-28 00:30 CET");
  EXPECT_THAT(read("sun 2:30"), HasSubstr("daylight saving"));
  EXPECT_THAT(read("2027-10-31 2:30"), HasSubstr("add +0200 for the first, or +0100 for the second"));
  EXPECT_EQ(read("2027-10-31 2:30 +0200"), "Sun 2027-10-31 02:30 CEST");
  EXPECT_EQ(read("2027-10-31 2:30 cet"), "Sun 2027-10-31 02:30 CET");
}

TEST_F(Times, WhatIsPastOrUnclearIsRefused) {
  for (const char* text : {"today 9:00", "2026-01-01 9:00", "yesterday 9pm", "24 mar 9:00"})
    EXPECT_THAT(read(text), HasSubstr("has passed")) << text;
  for (const char* text : {"next fri 9:00", "1/2 9:00", "fri 9", "25:00", "9:5", "13pm", "fri sat 9:00",
                           "9:00 10:00", "mar 9:00"})
    EXPECT_THAT(read(text), HasSubstr("is not a time")) << text;
  EXPECT_THAT(read("fri"), HasSubstr("no time of day"));
  EXPECT_THAT(read("30 feb 9:00"), HasSubstr("no day"));
  EXPECT_THAT(read("sat 2027-03-26 9:00"), HasSubstr("weekday"));
}

TEST_F(Times, DaysAreCountedBackFromToday) {
  const std::map<std::string, int> expected{{"today", 0}, {"yesterday", 1},   {"mon", 2},
                                            {"7d", 7},    {"2027-03-01", 23}, {"25 mar", 364}};
  for (const auto& [text, days] : expected)
    EXPECT_EQ(config::parse_days_ago(text, kWednesdayNoon), days) << text;
  for (const char* text : {"", "tomorrow", "2027-03-25", "9:00", "2027-02-30"})
    EXPECT_THROW(config::parse_days_ago(text, kWednesdayNoon), sys::Error) << text;
}

}  // namespace
}  // namespace gpuden::test
