#include "state/host_report.hpp"

#include "sys/text.hpp"

namespace gpuden::state {
namespace {

// Unlike Json, it does not search all of an object's keys for each new one.
using Untrusted = nlohmann::json;

enum class Type { text, number, truth, numbers, processes, wants };

struct Field {
  const char* key;
  Type type = Type::number;
};
using Fields = std::initializer_list<Field>;
using enum Type;

const Fields kProcess{{"pid"}, {"memory_bytes"}, {"user", text}, {"job", text}};
const Fields kWants{{"gpus"}, {"among", numbers}, {"cpus"}};
const Fields kGpu{{"index"},
                  {"vendor", text},
                  {"pci", text},
                  {"uuid", text},
                  {"model", text},
                  {"state", text},
                  {"parent"},
                  {"integrated", truth},
                  {"reason", text},
                  {"drain", text},
                  {"job", text},
                  {"idle", truth},
                  {"memory_total_bytes"},
                  {"memory_used_bytes"},
                  {"load_percent"},
                  {"display", truth},
                  {"processes", processes}};
const Fields kJob{{"id", text},
                  {"uid"},
                  {"user", text},
                  {"pid"},
                  {"state", text},
                  {"gpus", numbers},
                  {"cpus", numbers},
                  {"note", text},
                  {"program", text},
                  {"age_seconds"},
                  {"reservation", truth},
                  {"seconds_left"},
                  {"share_bytes"},
                  {"memory_used_bytes"},
                  {"exceeds_share", truth},
                  {"inside", text},
                  {"in_other_container", truth},
                  {"sweep", text},
                  {"line"},
                  {"wants", wants},
                  {"place"},
                  {"waits_for", text},
                  {"starts_within_seconds"}};

Json take_object(const Untrusted& object, Fields fields);

Json take_objects(const Untrusted& list, Fields fields) {
  Json taken = Json::array();
  for (const Untrusted& item : list) {
    if (item.is_object()) taken.push_back(take_object(item, fields));
  }
  return taken;
}

Json take_value(const Untrusted& value, Type type) {
  constexpr std::size_t kLongestText = 400;
  constexpr std::uint64_t kLargest = 1ULL << 50;
  if (type == text && value.is_string())
    return sys::printable(value.get<std::string>().substr(0, kLongestText));
  if (type == number && value.is_number_unsigned() && value <= kLargest) return value.get<std::uint64_t>();
  if (type == truth && value.is_boolean()) return value.get<bool>();
  if (type == wants && value.is_object()) return take_object(value, kWants);
  if (type == processes && value.is_array()) return take_objects(value, kProcess);
  if (type != numbers || !value.is_array()) return nullptr;
  Json taken = Json::array();
  for (const Untrusted& item : value) {
    if (Json each = take_value(item, number); !each.is_null()) taken.push_back(std::move(each));
  }
  return taken;
}

Json take_object(const Untrusted& object, Fields fields) {
  Json taken;
  for (const auto& [key, type] : fields)
    taken[key] = object.contains(key) ? take_value(object[key], type) : Json();
  return taken;
}

// A login script may print before and after it.
std::string_view find_document(std::string_view answer) {
  const auto schema = answer.find("\"schema\"");
  const auto start = answer.rfind('{', schema);
  if (schema == std::string_view::npos || start == std::string_view::npos) return {};
  answer.remove_prefix(start);
  const auto end = answer.find("\n}");
  return end == std::string_view::npos ? answer : answer.substr(0, end + 2);
}

}  // namespace

HostReport read_host_report(std::string host, std::string_view answer) {
  constexpr std::ptrdiff_t kMostContainers = 60'000;
  const std::string_view found = find_document(answer);
  const auto opens = [](char letter) { return letter == '{' || letter == '['; };
  if (std::count_if(found.begin(), found.end(), opens) > kMostContainers)
    return {std::move(host), "its answer is too long"};
  const Untrusted document = Untrusted::parse(found, nullptr, false);
  const auto has_list = [&](const char* key) { return document.contains(key) && document[key].is_array(); };
  if (!has_list("gpus") || !has_list("jobs")) return {std::move(host), "its answer is not gpuden's status"};
  constexpr std::size_t kMostGpus = 1024;
  if (document["gpus"].size() > kMostGpus) return {std::move(host), "its answer is too long"};
  return {std::move(host), std::nullopt, take_objects(document["gpus"], kGpu),
          take_objects(document["jobs"], kJob)};
}

}  // namespace gpuden::state
