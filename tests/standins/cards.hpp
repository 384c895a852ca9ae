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

inline bool can_open(const std::string& path) {
  const int fd = open(path.c_str(), O_RDWR | O_CLOEXEC);
  return fd >= 0 && close(fd) == 0;
}

struct Card {
  int rank;

  [[nodiscard]] std::string fact(const std::string& name) const {
    return slurp("/mnt/cards/" + std::to_string(rank) + "/" + name);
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
    return access(("/dev/nvidia-caps/nvidia-cap" + fact(level + "_cap")).c_str(), R_OK) == 0;
  }
};

// In PCI order. Both libraries skip a GPU that they cannot open, and renumber the rest.
inline std::vector<Card> open_cards() {
  std::vector<Card> cards;
  for (Card card{0}; can_open("/dev/nvidiactl") && !card.fact("pci").empty(); ++card.rank) {
    if (card.fact("parent").empty() && can_open(card.node())) cards.push_back(card);
  }
  return cards;
}
