#include "config/gpu_mentions.hpp"

#include <algorithm>
#include <cstdlib>

#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::config {
namespace {

using sys::is_one_of;
using Values = std::map<std::string, std::optional<std::string>, std::less<>>;

constexpr std::string_view kMasks = "CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES";
// Names of options and variables, in lower case and without dashes and underscores.
constexpr std::string_view kNamesOfIds =
    "gpu gpuid gpuids gpuidx gpuindex gpuno gpulist gpudevice gpudevices whichgpu device deviceid deviceids "
    "cuda cudaid cudadevice cudadevices visiblegpus visibledevices cudavisibledevices hipvisibledevices";
constexpr std::string_view kNamesOfCounts = "gpus devices";
constexpr const char* kSelectZero = "a command sees only its own GPUs, counted from 0, so select 0";

std::optional<std::string> look_up(const Values& values, const std::string& name) {
  if (const auto found = values.find(name); found != values.end()) return found->second;
  const bool is_gpudens = name.starts_with("GPUDEN_") || is_one_of(name, kMasks);
  if (is_gpudens) return std::nullopt;
  const char* inherited = std::getenv(name.c_str());
  return inherited != nullptr ? inherited : "";
}

// Without quotes, and with $NAME, ${NAME} and ${NAME:-DEFAULT} replaced where their values are known.
std::string expand(std::string_view word, const Values& values) {
  constexpr std::size_t kLongest = 4096;
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  std::string text;
  for (auto dollar = word.find('$'); dollar != std::string_view::npos; dollar = word.find('$')) {
    text += word.substr(0, dollar);
    word.remove_prefix(dollar);
    const bool has_braces = word.starts_with("${");
    const std::size_t end = has_braces ? word.find('}') : word.find_first_not_of(kLetters, 1);
    const std::string_view inside = word.substr(0, end).substr(has_braces ? 2 : 1);
    const std::string name(inside.substr(0, inside.find_first_not_of(kLetters)));
    const std::string_view modifier = inside.substr(name.size());

    auto value = name.empty() ? std::nullopt : look_up(values, name);
    if (modifier.starts_with(":-") && value == "") value = modifier.substr(2);
    const bool is_understood = modifier.empty() || modifier.starts_with(":-");
    const bool is_known = is_understood && value && !value->empty() && text.size() < kLongest;
    text += is_known ? *value : "$";
    word.remove_prefix(is_known ? std::min(inside.size() + (has_braces ? 3 : 1), word.size()) : 1);
  }
  text += word;
  std::erase_if(text, [](char letter) { return letter == '"' || letter == '\''; });
  return text;
}

bool is_gpudens_own(std::string_view value) {
  return sys::has_part(value, "GPUDEN_") || sys::has_part(value, "$CUDA_VISIBLE") ||
         sys::has_part(value, "${CUDA_VISIBLE");
}

std::vector<std::string_view> find_masks(const SimpleCommand& part) {
  const bool only_prints = is_one_of(part.program(), "echo printf");
  std::vector<std::string_view> masks;
  for (const auto word : std::span(part.words).first(only_prints ? part.start() : part.words.size())) {
    if (is_one_of(assigned_name(word), kMasks) && !is_gpudens_own(word)) masks.push_back(word);
  }
  return masks;
}

// "--trainer.gpu_id" is "gpuid".
std::string simplify(std::string_view option) {
  std::string name = sys::lower(option.substr(option.rfind('.') + 1));
  std::erase_if(name, [](char letter) { return letter == '-' || letter == '_' || letter == '+'; });
  return name;
}

// Nothing unless it is a list of small numbers.
std::optional<int> highest_in(std::string list) {
  std::erase_if(list, [](char letter) { return letter == '[' || letter == ']'; });
  std::optional<int> highest;
  for (const auto item : sys::split(list, ',')) {
    const auto number = sys::to_number<std::uint8_t>(item);
    if (!number && !item.empty()) return std::nullopt;
    if (number) highest = std::max<int>(highest.value_or(0), *number);
  }
  return highest;
}

void check_is_known(std::size_t line, std::string_view what, std::string_view value) {
  const bool is_unknown = value.starts_with('$') && !value.starts_with("$((") && !is_gpudens_own(value);
  if (is_unknown) reject_line(line, format("cannot tell which GPU {} selects", what), kSelectZero);
}

}  // namespace

void GpuReader::note_values(const SimpleCommand& part, const Effects& effects) {
  Values changed;
  for (const std::string& name : effects.assigned) changed[name] = std::nullopt;
  for (const std::string_view word : part.words) {
    const std::string name(assigned_name(word));
    const bool is_plain = !part.is_nested && word.substr(name.size()).starts_with('=');
    if (is_plain && changed.contains(name)) changed[name] = expand(word.substr(name.size() + 1), values_);
  }
  for (auto& [name, value] : changed) values_[name] = std::move(value);
}

GpuWish GpuReader::read_wish(std::size_t line, std::string_view mask) const {
  std::string value = expand(mask.substr(mask.find('=') + 1), values_);
  std::erase(value, ' ');
  GpuWish wish;
  if (value == "-1") return wish;
  for (const auto id : sys::split(value, ',')) {
    const auto number = sys::to_number<std::uint8_t>(id);
    if (id.empty()) continue;
    if (!number && !id.starts_with("GPU-") && !id.starts_with("MIG-"))
      reject_line(line, format("cannot tell how many GPUs {} means", mask),
                  "remove it, since gpuden sets the mask; -g says how many");
    ++wish.count;
    if (number) wish.preferred.push_back(GpuIndex{*number});
  }
  return wish;
}

std::optional<int> GpuReader::find_selected_in_text(std::size_t line, std::string_view text) {
  const auto words = sys::words(text);
  std::optional<int> highest;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (const auto at = word.find("cuda:"); at != std::string_view::npos) {
      const std::string_view rest = word.substr(at + 5);
      check_is_known(line, word, rest);
      highest =
          std::max(highest, highest_in(std::string(rest.substr(0, rest.find_first_not_of("0123456789")))));
    }

    const std::size_t equals = word.find('=');
    const bool has_value = equals != std::string_view::npos;
    if (!has_value && (!word.starts_with('-') || i + 1 == words.size())) continue;
    const std::string name = simplify(word.substr(0, equals));
    std::string value(has_value ? word.substr(equals + 1) : words[i + 1]);
    for (std::size_t next = i + 2; !has_value && next < words.size() && highest_in(std::string(words[next]));
         ++next)
      value += format(",{}", words[next]);

    if (is_one_of(name, kNamesOfIds)) {
      check_is_known(line, word.substr(0, equals), value);
      highest = std::max(highest, highest_in(value));
    } else if (const auto number = is_one_of(name, kNamesOfCounts) ? highest_in(value) : std::nullopt) {
      if (number == 0) counts_are_ids_ = true;
      const bool is_count = !counts_are_ids_ && value.find_first_of(",[") == std::string::npos;
      highest = std::max<std::optional<int>>(highest, is_count ? *number - 1 : *number);
    }
  }
  return highest;
}

// The masks in a script that the line names count within the line's lease.
std::optional<int> GpuReader::find_selected_in_script(std::size_t line, const SimpleCommand& part) {
  const auto script = std::ranges::find_if(part.words, [](auto word) { return word.ends_with(".sh"); });
  if (script == part.words.end()) return std::nullopt;
  const auto [known, is_new] = masks_of_scripts_.try_emplace(expand(*script, values_));
  Strings& masks = known->second;
  if (is_new) {
    const std::string text = sys::read_small_file(known->first);
    for (const auto each : sys::lines_in(text)) {
      for (const auto word : sys::words(each.substr(0, each.find('#')))) {
        if (is_one_of(assigned_name(word), kMasks)) masks.emplace_back(word.substr(word.find('=') + 1));
      }
    }
  }

  Values arguments;
  for (auto word = script + 1; word != part.words.end(); ++word)
    arguments[std::to_string(word - script)] = expand(*word, values_);
  std::optional<int> highest;
  for (const std::string& mask : masks) {
    const std::string value = expand(mask.substr(0, mask.find(';')), arguments);
    check_is_known(line, "the mask in " + known->first, value);
    highest = std::max(highest, highest_in(value));
  }
  return highest;
}

std::optional<int> GpuReader::find_selected(std::size_t line, const SimpleCommand& part, Runs runs) {
  std::optional<int> highest;
  if (runs == Runs::work || is_one_of(part.program(), "source ."))
    highest = find_selected_in_script(line, part);
  if (runs != Runs::work && part.program() != "export") return highest;
  const auto masks = find_masks(part);
  std::string text;
  for (const std::string_view word : part.words) {
    if (!sys::contains(masks, word)) text += expand(word, values_) + " ";
  }
  return std::max(highest, find_selected_in_text(line, text));
}

// A line's one mask says how many GPUs it needs. Several different ones can only count within its lease. So
// does an empty one that may not hold for all of the line's work.
GpuMentions GpuReader::read(std::size_t line, std::string_view code, std::span<const SimpleCommand> parts,
                            const EffectReader& effects) {
  GpuMentions found{.text = std::string(code)};
  std::vector<std::string_view> masks;
  std::optional<int> highest_in_masks;
  bool is_all_masked = true;
  bool has_exported_mask = false;
  for (const SimpleCommand& part : parts) {
    const Effects own = effects.of(part);
    const auto own_masks = find_masks(part);
    for (const std::string_view mask : own_masks) {
      if (part.in_function)
        reject_line(line, "a function sets the mask", "remove that, since gpuden sets it; -g says how many");
      found.wish = read_wish(line, mask);
      for (const GpuIndex gpu : found.wish->preferred)
        highest_in_masks = std::max<std::optional<int>>(highest_in_masks, number(gpu));
      const bool lasts = own.changes_anything();
      if (lasts && part.is_nested) is_all_masked = false;
      if (lasts) has_exported_mask = true;
      masks.push_back(mask);
    }
    if (own.runs == Runs::work && own_masks.empty() && !has_exported_mask) is_all_masked = false;
    found.highest_device = std::max(found.highest_device, find_selected(line, part, own.runs));
    note_values(part, own);
  }
  if (!found.wish) return found;

  const bool has_one_mask = std::ranges::count(masks, masks[0]) == std::ssize(masks);
  if (!has_one_mask || (found.wish->count == 0 && !is_all_masked))
    return {found.text, std::nullopt, std::max(found.highest_device, highest_in_masks)};
  for (auto mask = masks.rbegin(); mask != masks.rend(); ++mask)
    found.text.replace(mask->data() - code.data(), mask->size(), kInPlaceOfMask);
  return found;
}

}  // namespace gpuden::config
