#include "diagnose/line_tests.hpp"

#include <algorithm>
#include <cctype>
#include <optional>
#include <string>
#include <vector>

#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

using Words = std::vector<std::string_view>;

// The size that stands just before or after `label` in an out-of-memory message.
std::optional<double> gibibytes_at(const Words& words, std::string_view label, int offset) {
  const auto wanted = sys::words(label);
  const auto found =
      std::search(words.begin(), words.end(), wanted.begin(), wanted.end(),
                  [](std::string_view word, std::string_view start) { return word.starts_with(start); });
  const auto at = found - words.begin() + offset;
  if (found == words.end() || at < 0 || at + 1 >= std::ssize(words)) return std::nullopt;
  const double amount = std::strtod(std::string(words[at]).c_str(), nullptr);
  const auto power = std::string_view("bKMG").find(words[at + 1][0]);
  if (power == std::string_view::npos) return std::nullopt;
  return amount / static_cast<double>(1ULL << (10 * (3 - power)));
}

// Running out of memory is the job's own doing, unless much of the card is neither free nor the job's.
bool others_hold_the_memory(std::string_view message) {
  const auto words = sys::words(message);
  const auto first_of =
      [&](std::initializer_list<std::pair<std::string_view, int>> places) -> std::optional<double> {
    for (const auto& [label, offset] : places) {
      if (const auto size = gibibytes_at(words, label, offset)) return size;
    }
    return std::nullopt;
  };
  const auto total = first_of({{"total capac of", 3}, {"total capacity", -2}});
  const auto free = first_of({{"is free", -2}, {"free", -2}});
  const auto allocated = first_of({{"is allocated by", -2}, {"already allocated", -2}});
  const auto own = first_of({{"this process has", 3}, {"reserved in total", -2}});
  if (!total || !free || (!own && !allocated)) return false;
  const double used =
      own.value_or(allocated.value_or(0) + first_of({{"is reserved by", -2}, {"cached", -2}}).value_or(0));
  return *total - *free - used > std::max(2.0, *total / 4);
}

// "KeyError: 'x'" and "Exception: x" are messages. "except KeyError:" and "train error: 0.3" are not.
bool is_followed_by_words(std::string_view message) {
  const auto rest = sys::trim(message.substr(std::min(message.find(':'), message.size() - 1) + 1));
  return std::ranges::count_if(rest.substr(0, rest.find_first_of(",=")),
                               [](unsigned char byte) { return std::isalpha(byte); }) > 1 ||
         rest.starts_with('\'');
}

// "/usr/bin/gcc" and "gcc-12" are the compiler. "/opt/gcc/data" and "ninja_scores.csv" are not.
bool is_whole_name(std::string_view message) {
  const auto name = message.substr(0, message.find_first_of(" :'\"`,)"));
  return name.find_first_of("/_") == std::string_view::npos &&
         name.substr(0, name.size() - 1).find('.') == std::string_view::npos;
}

// "/home/ann/.tool", or "/.tool" where HOME is /.
bool is_in_a_homes_dot_folder(std::string_view message) {
  const auto path = message.substr(std::min(message.find('/'), message.size()));
  const auto parts = sys::split(path.substr(0, path.find_first_of(" '\"")), '/');
  const auto is_dotted = [&](std::size_t at) { return parts.size() > at && parts[at].starts_with('.'); };
  return is_dotted(1) || (is_dotted(2) && parts[1] == "root") ||
         (is_dotted(3) && parts[1].starts_with("home"));
}

}  // namespace

LineTest find_line_test(std::string_view name) {
  if (name == "others-hold-the-memory") return others_hold_the_memory;
  if (name == "whole-name") return is_whole_name;
  if (name == "in-a-homes-dot-folder") return is_in_a_homes_dot_folder;
  return name == "followed-by-words" ? is_followed_by_words : nullptr;
}

bool reads_digits(LineTest test) { return test == others_hold_the_memory; }

}  // namespace gpuden::diagnose
