#pragma once

// The pretend host's hardware, as the fixture writes it: a folder for each GPU, and a file for each fact.

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <string>
#include <vector>

inline std::string slurp(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline bool can_open(const std::string& path, int mode = O_RDWR) {
  const int fd = open(path.c_str(), mode | O_CLOEXEC);
  return fd >= 0 && close(fd) == 0;
}

struct Card {
  int rank;

  [[nodiscard]] std::string fact(const std::string& name) const {
    return slurp("/mnt/cards/" + std::to_string(rank) + "/" + name);
  }
  [[nodiscard]] unsigned number(const std::string& name) const {
    return static_cast<unsigned>(std::stoul("0" + fact(name)));
  }
  [[nodiscard]] bool starts() const { return number("fails_to_start") == 0; }
  void copy_uuid(unsigned char* bytes) const {
    std::string digits = fact("uuid").substr(4);
    std::erase(digits, '-');
    for (std::size_t i = 0; i < 16; ++i)
      bytes[i] = static_cast<unsigned char>(std::stoi(digits.substr(2 * i, 2), nullptr, 16));
  }
  [[nodiscard]] std::string node() const { return "/dev/nvidia" + fact("minor"); }
  // The MIG instances whose access files can be read.
  [[nodiscard]] std::vector<Card> instances() const {
    std::vector<Card> found;
    for (Card other{0}; !other.fact("pci").empty(); ++other.rank) {
      if (other.fact("parent") == std::to_string(rank) && other.has_access("gi") && other.has_access("ci"))
        found.push_back(other);
    }
    return found;
  }
  [[nodiscard]] bool has_access(const std::string& level) const {
    return can_open("/dev/nvidia-caps/nvidia-cap" + fact(level + "_cap"), O_RDONLY);
  }
};

// In PCI order, without MIG instances.
inline std::vector<Card> whole_cards() {
  std::vector<Card> cards;
  for (Card card{0}; !card.fact("pci").empty() && card.fact("parent").empty(); ++card.rank)
    cards.push_back(card);
  return cards;
}

// Both libraries skip a GPU that they cannot open or start, and renumber the rest.
inline std::vector<Card> open_cards() {
  // WSL2 has one device file for all GPUs.
  if (can_open("/dev/dxg")) return whole_cards();
  if (!can_open("/dev/nvidiactl")) return {};
  std::vector<Card> cards = whole_cards();
  std::erase_if(cards, [](Card card) { return !can_open(card.node()) || !card.starts(); });
  return cards;
}
