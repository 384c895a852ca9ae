// libFuzzer's entry. scripts/fuzz names the target in GPUDEN_FUZZ.

#include <cstdint>
#include <cstdlib>

#include "sys/error.hpp"
#include "targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto target = gpuden::fuzz::targets().at(std::getenv("GPUDEN_FUZZ"));
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const gpuden::sys::Error&) {
    // A clear refusal is a right answer.
  }
  return 0;
}
