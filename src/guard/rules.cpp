#include "guard/rules.hpp"

#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::guard {
namespace {

std::string encode(const Limits& limits) {
  std::string text;
  if (limits.gpus) text += format("gpus_per_user {}\n", *limits.gpus);
  if (limits.longest_job) text += format("longest_job {}\n", limits.longest_job->count());
  if (limits.longest_opening) text += format("longest_opening {}\n", limits.longest_opening->count());
  return text;
}

}  // namespace

const RuledGpu* Rules::find(std::string_view key) const {
  const auto found = std::ranges::find_if(gpus, [&](const RuledGpu& gpu) { return gpu.key == key; });
  return found == gpus.end() ? nullptr : &*found;
}

std::vector<Device> Rules::devices_of(const Strings& keys) const {
  std::vector<Device> devices;
  for (const RuledGpu& gpu : gpus) {
    if (sys::contains(keys, gpu.key)) sys::append(devices, gpu.devices);
  }
  return devices;
}

std::vector<Device> Rules::devices_beside(const Strings& keys) const {
  const std::vector<Device> own = devices_of(keys);
  std::vector<Device> others;
  for (const RuledGpu& gpu : gpus) sys::append(others, gpu.devices);
  std::erase_if(others, [&](Device device) { return sys::contains(own, device); });
  return others;
}

std::string encode(const Rules& rules) {
  std::string text = format("first_user {}\n", rules.first_user);
  for (const uid_t person : rules.people) text += format("person {}\n", person);
  for (const uid_t user : rules.video_users) text += format("video_user {}\n", user);
  text += encode(rules.limits);
  for (const auto& [user, limits] : rules.own_limits)
    text += format("limits_of {}\n{}", user, encode(limits));
  for (const RuledGpu& gpu : rules.gpus) {
    text += format("gpu {} {} {}", gpu.index, gpu.key, gpu.is_guarded ? "guarded" : "open");
    for (const Device device : gpu.devices) text += format(" {}", device);
    text += "\n";
  }
  return text;
}

Rules decode_rules(std::string_view text) {
  Rules rules;
  Limits* limits = &rules.limits;
  for (const auto line : sys::lines_in(text)) {
    const auto words = sys::words(line);
    const auto number = words.size() < 2 ? std::nullopt : sys::to_number<std::int64_t>(words[1]);
    if (!number) continue;
    if (words[0] == "first_user") rules.first_user = static_cast<uid_t>(*number);
    if (words[0] == "person") rules.people.push_back(static_cast<uid_t>(*number));
    if (words[0] == "video_user") rules.video_users.push_back(static_cast<uid_t>(*number));
    if (words[0] == "limits_of") limits = &rules.own_limits[static_cast<uid_t>(*number)];
    if (words[0] == "gpus_per_user") limits->gpus = static_cast<int>(*number);
    if (words[0] == "longest_job") limits->longest_job = sys::Duration(*number);
    if (words[0] == "longest_opening") limits->longest_opening = sys::Duration(*number);
    if (words[0] != "gpu" || words.size() < 4) continue;
    RuledGpu& gpu = rules.gpus.emplace_back(
        RuledGpu{std::string(words[2]), static_cast<int>(*number), words[3] != "open"});
    for (std::size_t i = 4; i < words.size(); ++i)
      gpu.devices.push_back(sys::to_number<Device>(words[i]).value_or(0));
  }
  return rules;
}

}  // namespace gpuden::guard
