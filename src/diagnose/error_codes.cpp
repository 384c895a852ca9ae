#include "diagnose/error_codes.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::size_t kFarthestApi = 200;

bool is_in_word(char byte) { return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_'; }
bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

Words words_of(std::string_view text) {
  Words words;
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* start = std::find_if(at, text.end(), is_in_word);
    at = std::find_if_not(start, text.end(), is_in_word);
    if (start != at) words.emplace_back(start, at);
  }
  return words;
}

// "35" of "error: 35" and "error (35)", but not of "error 35.2" or "error 35%".
std::optional<long> number_after_word(std::string_view text) {
  text = {std::ranges::find_if_not(text, is_in_word), text.end()};
  if (text.starts_with(" (PCI:") || text.starts_with(" (0000:")) text.remove_prefix(text.find(')') + 1);
  for (const std::string_view filler : {" ->", " value", " with"}) {
    if (text.starts_with(filler)) text.remove_prefix(filler.size());
  }
  text.remove_prefix(std::min(text.find_first_not_of(" :=([#'\""), text.size()));
  const bool is_hexadecimal = text.starts_with("0x");
  if (is_hexadecimal) text.remove_prefix(2);
  long number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, is_hexadecimal ? 16 : 10);
  if (error != std::errc{}) return std::nullopt;
  const std::string_view rest(end, text.end());
  const bool goes_on = !rest.empty() && (is_in_word(rest[0]) || rest[0] == '%' || rest[0] == '/');
  const bool is_fraction = rest.size() > 1 && rest[0] == '.' && is_digit(rest[1]);
  return goes_on || is_fraction ? std::nullopt : std::optional(number);
}

struct Api {
  std::string_view name;
  std::string_view function_prefix;
};
// A longer prefix comes before one that starts it.
constexpr std::array<Api, 12> kApis{{{"cublas", "cublas"},
                                     {"cudnn", "cudnn"},
                                     {"cupti", "cupti"},
                                     {"cuda", "cuda"},
                                     {"cuda-driver", "cu"},
                                     {"nvml", "nvml"},
                                     {"nccl", "nccl"},
                                     {"nvenc", "nvEnc"},
                                     {"hip", "hip"},
                                     {"hsa", "hsa"},
                                     {"opencl", "cl"},
                                     {"level-zero", "ze"}}};

std::optional<std::string_view> api_of_function(std::string_view word) {
  if (word.starts_with("CudaAPI")) return "cuda-driver";
  for (const Api& api : kApis) {
    const std::size_t length = api.function_prefix.size();
    if (word.size() < length + 3 || !word.starts_with(api.function_prefix)) continue;
    const bool has_hump = std::isupper(static_cast<unsigned char>(word[length])) != 0 &&
                          std::islower(static_cast<unsigned char>(word[length + 1])) != 0;
    if (has_hump || word.starts_with("hsa_")) return api.name;
  }
  return std::nullopt;
}

// "Cuda driver error", "nvml vram init failure", "Xid". Any other word in between ends the search.
std::optional<std::string_view> api_named_at_end(const Words& words) {
  static const Words kBetween = sys::words(
      "api call code device driver err error failed failure function init initialization internal library rt "
      "result return returned runtime status value vram warn with");
  bool is_drivers = false;
  for (auto each = words.rbegin(); each != words.rend(); ++each) {
    const std::string word = sys::lower(*each);
    if (word == "xid") return "xid";
    if (word == "cuda" && is_drivers) return "cuda-driver";
    const auto* api = std::ranges::find(kApis, word, &Api::name);
    if (api != kApis.end()) return api->name;
    if (!sys::contains(kBetween, word)) break;
    is_drivers = is_drivers || word == "driver";
  }
  return std::nullopt;
}

std::optional<std::string_view> find_api(std::string_view line, std::size_t at) {
  const std::size_t end = std::find_if_not(line.begin() + at, line.end(), is_in_word) - line.begin();
  const std::size_t start = end - std::min(end, kFarthestApi);
  Words words = words_of(line.substr(start, end - start));
  const auto is_of_a_process = [](std::string_view word) {
    return sys::lower(word).starts_with("exit") || word == "signal";
  };
  if (std::any_of(words.end() - std::min<long>(3, std::ssize(words)), words.end(), is_of_a_process))
    return std::nullopt;

  const auto named = api_named_at_end(words);
  std::ranges::reverse(words);
  for (const auto word : words_of(line.substr(end, kFarthestApi))) words.push_back(word);
  for (const auto word : words) {
    const auto api = api_of_function(word);
    // Programs say "CUDA error" of the driver's functions too.
    if (api && (!named || (named == "cuda" && api == "cuda-driver"))) return api;
  }
  return named;
}

}  // namespace

std::optional<ErrorCode> read_error_code(std::string_view line, std::size_t at) {
  const auto number = number_after_word(line.substr(at));
  const auto api = number ? find_api(line, at) : std::nullopt;
  if (!number || !api) return std::nullopt;
  return ErrorCode{*api, *number};
}

}  // namespace gpuden::diagnose
