#include <rapidcheck.h>

#include <set>

#include "host/cuda_mask.hpp"
#include "plan/masks.hpp"
#include "support.hpp"
#include "sys/text.hpp"

namespace gpuden::test {
namespace {

std::vector<int> shown(const std::string& mask, int gpus = 4) {
  const auto host = make_host(gpus);
  return numbers(host::apply_cuda_mask(mask, host, host.reachable()));
}

std::string any_mask() {
  const auto piece =
      rc::gen::element<std::string>("0", "1", "2", "3", "7", ",", ",", ",", " ", "-", "x", "GPU-", "GPU-ab1");
  return sys::join(*rc::gen::resize(12, rc::gen::container<std::vector<std::string>>(piece)), "");
}

TEST(Mask, FollowsTheDriversKnownReadings) {
  const std::vector<std::pair<std::string, std::vector<int>>> readings{{"", {}},
                                                                       {"-1", {}},
                                                                       {"NoDevFiles", {}},
                                                                       {"all", {}},
                                                                       {"2,1", {2, 1}},
                                                                       {"0,2,-1,1", {0, 2}},
                                                                       {"0,0", {}},
                                                                       {"0,-1,0", {0}},
                                                                       {"0, 1, 2, 1", {}},
                                                                       {"1gpu2,2ampere", {1, 2}},
                                                                       {"0-2", {0}},
                                                                       {"one,two,3", {}},
                                                                       {"1, 5, 0", {1}},
                                                                       {"GPU-ab3", {3}},
                                                                       {"GPU-ab1, 2", {1}},
                                                                       {"1,GPU-ab2", {1}},
                                                                       {"GPU-ab2,GPU-ab,GPU-ab0", {2}},
                                                                       {"99999999999999999999999", {}}};
  for (const auto& [mask, expected] : readings) EXPECT_EQ(shown(mask), expected) << mask;
}

TEST(Mask, NeverShowsAGpuTwiceOrOneThatIsAbsent) {
  EXPECT_TRUE(rc::check([] {
    const auto gpus = shown(any_mask() + *rc::gen::arbitrary<std::string>());
    const std::set<int> distinct(gpus.begin(), gpus.end());
    RC_ASSERT(distinct.size() == gpus.size());
    for (const int gpu : gpus) RC_ASSERT(gpu < 4);
  }));
}

TEST(Mask, IgnoresAllThatFollowsAnInvalidEntry) {
  EXPECT_TRUE(rc::check([] {
    const std::string start = any_mask();
    RC_ASSERT(shown(start + ",-1," + any_mask()) == shown(start));
  }));
}

TEST(Mask, WhatWeEmitReadsBackAsTheChosenGpus) {
  EXPECT_TRUE(rc::check([] {
    auto host = make_host(8);
    std::vector<host::GpuIndex> chosen;
    for (auto& gpu : host.gpus) {
      gpu.reachable = *rc::gen::arbitrary<bool>();
      if (gpu.reachable && *rc::gen::arbitrary<bool>()) chosen.push_back(gpu.index);
    }
    const bool uuids = *rc::gen::arbitrary<bool>();
    std::vector<std::string> hidden;
    for (const auto& gpu : host.gpus) {
      if (!sys::contains(chosen, gpu.index)) hidden.push_back(gpu.node.value_or(""));
    }
    const auto open = plan::make_masks(host, chosen, uuids).variables.at("CUDA_VISIBLE_DEVICES");
    const auto fenced = plan::make_masks(host, chosen, uuids, hidden).variables.at("CUDA_VISIBLE_DEVICES");
    RC_ASSERT(numbers(host::apply_cuda_mask(open, host, host.reachable())) == numbers(chosen));
    RC_ASSERT(numbers(host::apply_cuda_mask(fenced, host, chosen)) == numbers(chosen));
  }));
}

}  // namespace
}  // namespace gpuden::test
