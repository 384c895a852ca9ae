// A GPU program: it prints the host-wide indices of the GPUs that CUDA shows it, in CUDA's order.
//   which-gpus --hold       then keeps them until its input ends
//   which-gpus --work MS    then keeps them for that long
// With either, it locks their device files, and prints "clash" if another program has one.

#include <cstdio>

#include "cards.hpp"
#include "cuda.hpp"

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  int count = 0;
  if (cuInit(0) == 0) cuDeviceGetCount(&count);
  std::string line;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    Card card{};
    cuDeviceGet(&card.rank, ordinal);
    line += (ordinal > 0 ? "," : "") + std::to_string(card.rank);
    struct flock lock {};
    lock.l_type = F_WRLCK;
    lock.l_start = card.rank;  // MIG instances share a device file
    lock.l_len = 1;
    if (!mode.empty() && fcntl(open(card.node().c_str(), O_RDWR), F_SETLK, &lock) != 0) std::puts("clash");
  }
  std::printf("[%s]\n", line.c_str());
  std::fflush(stdout);
  if (mode == "--work" && argc > 2) usleep(1000 * std::stoi(argv[2]));
  while (mode == "--hold" && std::getchar() != EOF) {
  }
  return 0;
}
