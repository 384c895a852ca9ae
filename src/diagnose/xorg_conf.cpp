#include "diagnose/xorg_conf.hpp"

#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

// X compares keywords and names without letter case, blanks or underscores.
std::string fold(std::string_view name) {
  std::string folded = sys::lower(name);
  std::erase_if(folded, [](char letter) { return letter == '_' || letter == ' ' || letter == '\t'; });
  return folded;
}

struct Entry {
  std::string keyword;
  Strings strings;
  std::string citation;

  [[nodiscard]] std::string name(std::size_t position = 0) const {
    return position < strings.size() ? fold(strings[position]) : "";
  }
};

struct Section {
  std::string kind;
  std::vector<Entry> entries;

  [[nodiscard]] const Entry* find(std::string_view keyword, std::string_view first_string = "") const {
    for (const auto& entry : entries) {
      if (entry.keyword == keyword && (first_string.empty() || entry.name() == first_string)) return &entry;
    }
    return nullptr;
  }
};

// A line may hold several entries: each word that is no number starts one.
void add_entries(std::string_view line, const std::string& place, std::vector<Entry>& entries) {
  for (std::string_view rest = sys::trim(line); !rest.empty() && rest[0] != '#';) {
    const bool quoted = rest[0] == '"';
    const auto end = quoted ? rest.find('"', 1) : rest.find_first_of(" \t\"#");
    const auto token = rest.substr(quoted ? 1 : 0, quoted ? end - 1 : end);
    if (quoted && !entries.empty()) entries.back().strings.emplace_back(token);
    if (!quoted && std::isalpha(static_cast<unsigned char>(token[0])) != 0) {
      entries.push_back(
          {fold(token), {}, format("{}: {}", place, sys::trim(line.substr(0, line.find('#'))))});
    }
    rest = end == std::string_view::npos ? "" : sys::trim(rest.substr(end + (quoted ? 1 : 0)));
  }
}

void add_sections(const std::string& path, const std::string& text, std::vector<Section>& sections) {
  std::vector<Entry> entries;
  int number = 0;
  for (const auto line : sys::lines_in(text)) add_entries(line, format("{}:{}", path, ++number), entries);
  bool inside = false;
  for (auto& entry : entries) {
    if (entry.keyword == "section") sections.push_back({entry.name(), {}});
    inside = entry.keyword == "section" || (inside && entry.keyword != "endsection");
    if (inside) sections.back().entries.push_back(std::move(entry));
  }
}

class Configuration {
 public:
  explicit Configuration(host::Machine& machine) {
    Strings paths;
    for (const std::string folder : {"/usr/share/X11/xorg.conf.d/", "/etc/X11/xorg.conf.d/"}) {
      auto names = machine.list(folder);
      std::ranges::sort(names);
      for (const auto& name : names) {
        if (name.ends_with(".conf") && !name.starts_with('.')) paths.push_back(folder + name);
      }
    }
    paths.emplace_back(machine.access("/etc/X11/xorg.conf") != host::Access::absent ? "/etc/X11/xorg.conf"
                                                                                    : "/etc/xorg.conf");
    for (const auto& path : paths) add_sections(path, machine.read_document(path).value_or(""), sections_);
  }

  // The first of that kind, or the one with that identifier.
  [[nodiscard]] const Section* find(std::string_view kind, std::string_view identifier = "") const {
    for (const auto& section : sections_) {
      if (section.kind == kind && (identifier.empty() || section.find("identifier", identifier) != nullptr))
        return &section;
    }
    return nullptr;
  }

  [[nodiscard]] const Section* layout() const {
    const Section* flags = find("serverflags");
    const Entry* chosen = flags != nullptr ? flags->find("option", "defaultserverlayout") : nullptr;
    return find("serverlayout", chosen != nullptr ? chosen->name(1) : "");
  }

  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }

 private:
  std::vector<Section> sections_;
};

void follow_screen(const Configuration& configuration, const Section* screen, Strings trail,
                   std::vector<XorgDevice>& devices) {
  const Entry* link = screen != nullptr ? screen->find("device") : nullptr;
  const Section* device = configuration.find("device", link != nullptr ? link->name() : "");
  const Entry* driver = device != nullptr ? device->find("driver") : nullptr;
  if (driver == nullptr) return;
  const Entry* bus = device->find("busid");
  for (const Entry* entry : {link, driver, bus}) {
    if (entry != nullptr) trail.push_back(entry->citation);
  }
  devices.push_back(
      {driver->name(), bus != nullptr ? parse_bus_id(bus->name()) : std::nullopt, std::move(trail)});
}

void add_primary_classes(const Configuration& configuration, std::vector<XorgDevice>& devices) {
  for (const auto& section : configuration.sections()) {
    const Entry* match = section.find("matchdriver", "nvidia-drm");
    const Entry* primary = section.find("option", "primarygpu");
    if (section.kind != "outputclass" || match == nullptr || primary == nullptr) continue;
    if (primary->name(1).empty() || sys::is_one_of(primary->name(1), "1 on true yes")) {
      devices.push_back({"nvidia", std::nullopt, {match->citation, primary->citation}});
    }
  }
}

}  // namespace

std::vector<XorgDevice> xorg_devices(host::Machine& machine) {
  const Configuration configuration(machine);
  std::vector<XorgDevice> devices;
  const Section* layout = configuration.layout();
  if (layout == nullptr || layout->find("screen") == nullptr) {
    follow_screen(configuration, configuration.find("screen"), {}, devices);
  } else {
    for (const auto& entry : layout->entries) {
      const Section* screen =
          entry.keyword == "screen" ? configuration.find("screen", entry.name()) : nullptr;
      if (screen != nullptr) follow_screen(configuration, screen, {entry.citation}, devices);
    }
  }
  if (devices.empty()) add_primary_classes(configuration, devices);
  return devices;
}

std::optional<sys::PciAddress> parse_bus_id(std::string_view text) {
  auto fields = sys::split(text, ':');
  if (!fields.empty() && !sys::to_number<unsigned>(fields[0].substr(0, 1))) fields.erase(fields.begin());
  if (fields.size() < 2) return std::nullopt;
  const auto at = fields[0].find('@');
  const auto domain = sys::to_number<unsigned>(at == std::string_view::npos ? "0" : fields[0].substr(at + 1));
  const auto bus = sys::to_number<unsigned>(fields[0].substr(0, at));
  const auto device = sys::to_number<unsigned>(fields[1]);
  const auto function = sys::to_number<unsigned>(fields.size() > 2 ? fields[2] : "0");
  if (!domain || !bus || !device || !function) return std::nullopt;
  return sys::PciAddress{*domain, *bus, *device, *function};
}

std::string format_bus_id(sys::PciAddress pci) {
  return format("PCI:{}@{}:{}:{}", pci.bus, pci.domain, pci.device, pci.function);
}

}  // namespace gpuden::diagnose
